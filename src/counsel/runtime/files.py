"""Files in the folders that the agent's shell can write. Any of them may be a link to somewhere else."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.shell import client
from counsel.shell.files import read_within
from counsel.shell.sandbox import own_grants

DOWNLOADS = "downloads"  # in the workspace
_SECONDS = 60


class TooLarge(CounselError):
    pass


async def read_granted(config: Config, name: str, limit: int) -> bytes:
    """Read a regular file inside the agent's folders. A relative name starts at the workspace."""
    granted = own_grants(config)
    roots = [str(root.resolve()) for root in (*granted.read, *granted.write)]
    data = await _on_the_shells_side(config, "read", limit + 1, path=name, roots=roots)
    if len(data) > limit:
        raise TooLarge(f"{Path(name).name} is larger than the limit of {limit / MIB:g} MiB.")
    return data


def read_instructions(config: Config, path: Path, most: int) -> str:
    """The start of a text file, or nothing. The launcher reads it itself, so no message waits for a job."""
    granted = config.agent.sandbox
    roots = [*config.dirs.writable, *granted.read]
    if not config.audience.is_guest:
        roots += [config.dirs.team.workspace, config.paths.shared, *granted.write]
    try:
        data = read_within(str(path), [str(root.resolve()) for root in roots], most)
    except CounselError:
        return ""
    return data.decode("utf-8-sig", "replace")


def safe_name(name: str) -> str:
    """One harmless path component that keeps the file's ending."""
    cleaned = re.sub(r"[^\w.-]+", "_", name).lstrip(".-")
    return cleaned.encode()[-150:].decode(errors="ignore") or "file"


async def save_in_workspace(
    config: Config, folder: str, name: str, data: bytes, *, root: Path | None = None
) -> Path:
    """Save a file in the workspace, or in `root`, which is another of the shell's folders."""
    name = safe_name(name)
    await _on_the_shells_side(config, "save", data=data, root=root, folder=folder, name=name, size=len(data))
    return (root or config.dirs.workspace) / folder / name


async def delete_in_workspace(
    config: Config,
    folder: str,
    names: Sequence[str] = (),
    older_than: float | None = None,
    *,
    root: Path | None = None,
) -> None:
    """Delete the named files of that folder, and any file that was last changed before `older_than`."""
    await _on_the_shells_side(config, "delete", root=root, folder=folder, names=names, older_than=older_than)


async def _on_the_shells_side(
    config: Config,
    action: str,
    most: int = 0,
    data: bytes = b"",
    root: Path | None = None,
    **arguments: object,
) -> bytes:
    job = client.file_job(config, action, **arguments, **({"most": most} if most else {}))
    job["cwd"] = str(root or config.dirs.workspace)
    try:
        async with asyncio.timeout(_SECONDS):
            finished = await client.run(config, job, data, most=most)
    except TimeoutError:
        raise CounselError(f"The shell's side did not {action} the file in {_SECONDS} s.") from None
    if finished.code:
        raise CounselError(finished.stderr.decode(errors="replace").strip()[:1000] or "The shell has ended.")
    return finished.stdout
