"""Keys for what an agent's shell may do."""

from typing import Annotated

from pydantic import AfterValidator

from counsel.config.values import AbsolutePath, Many, Section, Size
from counsel.core.limits import KEEP_FREE, MIB


def _enough_for_claude(size: int) -> int:
    if size < 256 * MIB:
        raise ValueError("Claude Code alone needs 256M. Write a number and a unit, like 4G")
    return size


def _has_a_unit(size: int) -> int:
    if size < MIB:
        raise ValueError("that is less than 1M. Write a number and a unit, like 20G")
    return size


def _one_line(text: str) -> str:
    if not text.isprintable() or {"<", ">"} & set(text):
        raise ValueError("give one line, without < and >. The name and the address each have a key")
    return text


class Sandbox(Section):
    enabled: bool = True
    """Hide the host's data from the shell. In the user and foreground modes, that includes the bot token."""
    read: Many[AbsolutePath] = ()
    """More paths that the shell may read and execute."""
    write: Many[AbsolutePath] = ()
    """More paths that the shell may write."""
    containers: bool = False
    """Allow rootless podman, under the system unit. The shell can then run setuid programs."""
    journal: bool = False
    """Let the shell read the host's journal and `systemctl status`."""
    memory: Annotated[Size, AfterValidator(_enough_for_claude)] | None = None
    """The most memory for Claude and all that it runs, such as `4G`. It needs systemd."""
    disk: Annotated[Size, AfterValidator(_has_a_unit)] | None = None
    """The most that the agent's folders may hold, with those of its private chats, such as `20G`."""
    keep_free: Annotated[Size, AfterValidator(_has_a_unit)] = KEEP_FREE
    """The space that the shell must leave free on the disk of Counsel's state."""


class GitAuthor(Section):
    name: Annotated[str, AfterValidator(_one_line)] | None = None
    """The author of the agent's commits. Default: the agent's name."""
    email: Annotated[str, AfterValidator(_one_line)] | None = None
    """That author's address. A repository's own `user.email` overrides it."""


class Backup(Section):
    exclude: Many[str] = (
        *("node_modules", ".venv", "venv", "__pycache__", ".cache", ".npm", ".tox", ".nox"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".cargo/registry", ".local/share/containers"),
    )
    """Folders that backups leave out, at any depth of an agent's files. Each is a name, a path or a glob."""
