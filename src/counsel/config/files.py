"""Reads the files that an operator writes."""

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
