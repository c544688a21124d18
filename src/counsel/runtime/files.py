"""Files in the folders that the agent's shell can write. Any of them may be a link to somewhere else."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from counsel.claude.sandbox import own_grants
from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.limits import MIB

DOWNLOADS = "downloads"  # in the workspace


class TooLarge(CounselError):
    pass


def read_granted(config: Config, name: str | Path, limit: int) -> bytes:
    """A regular file inside the agent's folders. Relative names start at the workspace."""
    granted, state = own_grants(config), config.paths.state.resolve()
    roots = [root.resolve() for root in (*granted.read, *granted.write)]
    # A private /tmp may hold COUNSEL_HOME.
    roots = [root for root in roots if not state.is_relative_to(root)]
    try:
        handle = os.open(config.dirs.workspace / name, os.O_PATH)
    except (OSError, ValueError):
        raise CounselError(f"{name}: no such file. Relative paths start at the workspace.") from None
    try:
        # Checking what was opened, not the name, leaves no moment in which to swap a link.
        opened = Path(f"/proc/self/fd/{handle}")
        if not any(opened.readlink().is_relative_to(root) for root in roots):
            raise CounselError(f"{name} is outside the agent's folders. Copy it into the workspace first.")
        if not stat.S_ISREG(os.fstat(handle).st_mode):
            raise CounselError(f"{name} is not a regular file. Pack a folder into an archive first.")
        with opened.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise CounselError(f"{name}: {error.strerror}.") from None
    finally:
        os.close(handle)
    if len(data) > limit:
        raise TooLarge(f"{Path(name).name} is larger than the limit of {limit / MIB:g} MiB.")
    return data


def safe_name(name: str) -> str:
    """One harmless path component that keeps the file's ending."""
    cleaned = re.sub(r"[^\w.-]+", "_", name).lstrip(".-")
    return cleaned.encode()[-150:].decode(errors="ignore") or "file"


@contextmanager
def workspace_folder(config: Config, folder: str) -> Iterator[int]:
    """A descriptor of `workspace/folder`, which is made if need be, and reached through no link."""
    with ExitStack() as opened:
        current = os.open(config.dirs.workspace, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, current)
        for part in Path(folder).parts:
            try:
                if not os.access(part, os.F_OK, dir_fd=current, follow_symlinks=False):
                    os.mkdir(part, dir_fd=current)
                current = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=current)
            except OSError as error:
                raise CounselError(
                    f"{folder} in the workspace must be a plain folder: {error.strerror}."
                ) from None
            opened.callback(os.close, current)
        yield current


def save_in_workspace(config: Config, folder: str, name: str, data: bytes) -> Path:
    name, partial = safe_name(name), f".{secrets.token_hex(8)}.partial"
    with workspace_folder(config, folder) as parent:
        try:
            with open(
                partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o660, dir_fd=parent)
            ) as file:
                file.write(data)
            os.rename(partial, name, src_dir_fd=parent, dst_dir_fd=parent)
        except OSError as error:
            if os.access(partial, os.F_OK, dir_fd=parent):
                os.unlink(partial, dir_fd=parent)
            raise CounselError(f"Cannot save {name}: {error.strerror}.") from None
    return config.dirs.workspace / folder / name
