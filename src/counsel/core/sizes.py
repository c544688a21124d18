"""Sizes of files, for people."""

from counsel.core.limits import MIB


def format_size(size: float) -> str:
    return f"{size / (1024 * MIB):.1f} GiB" if size >= 1024 * MIB else f"{size / MIB:.0f} MiB"
