"""Measures folders as `du` does, and finds what is large in them."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from counsel.core.limits import MIB

_DEEPEST_NAMED = 6
_MOST_NAMED = 5


def measure(folders: list[str]) -> dict[str, Any]:
    """Links are not followed, other mounts are left out, and a file with several names counts once."""
    sizes, seen, total = Counter[tuple[str, ...]](), set[tuple[int, int]](), 0
    for folder in folders:
        for parts, facts in _walk(folder):
            if facts.st_nlink > 1 and not stat.S_ISDIR(facts.st_mode):
                if (facts.st_dev, facts.st_ino) in seen:
                    continue
                seen.add((facts.st_dev, facts.st_ino))
            total += (size := facts.st_blocks * 512)
            named = parts if size >= MIB else parts[:-1]  # so that small files take no memory here
            for depth in range(2, min(len(named), _DEEPEST_NAMED) + 1):
                sizes[named[:depth]] += size
    return {"bytes": total, "largest": [(os.path.join(*parts), sizes[parts]) for parts in _largest(sizes)]}


def _walk(folder: str) -> Iterator[tuple[tuple[str, ...], os.stat_result]]:
    waiting: list[tuple[str, ...]] = [(folder,)]
    while waiting:
        parts = waiting.pop()
        with suppress(OSError), os.scandir(path := os.path.join(*parts)) as entries:
            device = os.stat(path).st_dev
            for entry in entries:
                with suppress(OSError):
                    facts = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(facts.st_mode) and facts.st_dev == device:
                        waiting.append((*parts, entry.name))
                    yield (*parts, entry.name), facts


def _largest(sizes: Counter[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """A folder gives way to what is in it, if one entry has most of its size."""
    large = {parts: size for parts, size in sizes.items() if size >= MIB}
    opened = {parts[:-1] for parts, size in large.items() if size > sizes[parts[:-1]] / 2}
    shown = (
        parts
        for parts in large
        if parts not in opened and all(parts[:depth] in opened for depth in range(2, len(parts)))
    )
    return sorted(shown, key=sizes.__getitem__, reverse=True)[:_MOST_NAMED]
