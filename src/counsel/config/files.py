"""Reads and writes the files that an operator keeps."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from counsel.core.errors import ConfigError
from counsel.core.limits import CONFIG_BYTES


def read_bytes(path: Path, limit: int = CONFIG_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except PermissionError:
        raise ConfigError(f"{path}: permission denied. Use sudo, or correct the file's mode.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise ConfigError(f"{path}: larger than the limit of {limit // 1024} KiB. Is it the right file?")
    return data


def read_text(path: Path) -> str:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text. Save it with the encoding UTF-8.") from None
    return "\n".join(text.splitlines()).strip()


def write_file(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """All of it or none. A file that exists keeps its owner, the links to it, and by default its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if old:
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
            os.fchmod(descriptor, mode or (old.st_mode & 0o777 if old else 0o644))
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
