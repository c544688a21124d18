"""Reads and writes the files that an operator keeps."""

import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from counsel.core.disk import sync_folder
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


def decode(data: bytes, source: object) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes. A byte order mark is dropped."""
    with suppress(UnicodeError):
        text = data.decode(json.detect_encoding(data))
        if b"\0" not in text.encode():
            return text
    raise ConfigError(f"{source}: not UTF-8 text. Save it as plain text with the encoding UTF-8.")


def read_source(path: Path) -> str:
    """With its own line ends and margins."""
    return decode(read_bytes(path), path)


def read_text(path: Path) -> str:
    return tidy(read_source(path))


def tidy(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).strip()


def misnamed(wanted: Path) -> str | None:
    """Advice, if `wanted` is missing because its letter case differs or an editor added a suffix."""
    spellings = {wanted.name.lower(), wanted.name.lower().replace(".yaml", ".yml")}
    for path in [] if wanted.exists() else sorted(wanted.parent.glob("*")):
        if path.name.lower().removesuffix(".txt") in spellings:
            return f"{path}: is not read under this name. Rename it to {wanted.name}."
    return None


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
        sync_folder(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)
