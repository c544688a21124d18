"""What an archive holds, and where each part of it belongs on a host.

config/…
state/agents/NAME/private/state.db, private/memory-known-hosts, home/…, workspace/…
state/agents/NAME/private/memories/CHAT/…, private/old-transcripts/…, audiences/CHAT/home/…, workspace/…
state/shared/…, state/memory/…, state/skills/…, state/spool/NAME/hooks/…, notes/…
units/counsel….d/…       the operator's drop-ins
counsel-backup.json      last, so that an archive that was cut short has none
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import BaseModel, Field

from counsel.config.paths import Paths
from counsel.ctl.private_chats import with_a_shell

MANIFEST = "counsel-backup.json"
FORMAT = 1
DATABASE = "state.db"
# In private/, memory's indexes are not saved, since they are rebuilt, nor its remote's copy of a secret.
PINNED_HOSTS = "memory-known-hosts"
CONVERSATION_INDEXES = "conversation-index-*"
DROP_INS = "counsel[@.-]*.d"
DEEPEST = 200  # folders inside each other

# Claude Code's own sign-in is not Counsel's to copy.
_NEVER_FROM_HOME = (".cache", ".claude/.credentials.json", ".claude/shell-snapshots")
_SECRETS_IN_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/gh/hosts.yml", ".npmrc", ".pypirc"),
    *(".aws", ".azure", ".config/gcloud", ".kube/config", ".docker/config.json"),
    # A sign-in to the Claude Console leaves its API key here.
    *(".claude.json*", ".claude/backups"),
)


class Manifest(BaseModel):
    format: int
    version: str
    created_at: str
    mode: str
    agents: list[str]
    secrets: bool
    # Their names alone, such as `team/anthropic-key`, so that a restore can say which are missing.
    credentials: list[str] = []
    halted_by: str | None = None
    # By agent, the chats that have a shell's folders.
    private_chats: dict[str, list[Annotated[str, Field(pattern=r"^[0-9A-Z]{1,21}$")]]] = {}


@dataclass(frozen=True)
class Tree:
    """A folder on the host, and its name in the archive."""

    name: str
    folder: Path
    left_out: tuple[str, ...] = ()  # globs below it
    secrets: tuple[str, ...] = ()
    rebuilt: tuple[str, ...] = ()  # globs of folders at any depth

    def can_be_rebuilt(self, folder: str) -> bool:
        """In .git, such a name is a branch's."""
        globs = (glob.strip("/") for glob in self.rebuilt)
        return ".git" not in folder.split("/") and any(PurePosixPath(folder).match(g) for g in globs if g)

    def holds(self, relative: str, *, secrets: bool) -> bool:
        globs = self.left_out + (() if secrets else self.secrets)
        return not any(fnmatchcase(relative, glob) for glob in globs)


def config_tree(paths: Paths) -> Tree:
    return Tree("config", paths.config.resolve(), secrets=(paths.credentials.name,))


def units_tree(paths: Paths) -> Tree | None:
    """Where `systemctl edit` puts drop-ins. Only those of DROP_INS are Counsel's."""
    folders = {"system": Path("/etc/systemd/system"), "user": paths.config.parent / "systemd/user"}
    return Tree("units", folders[paths.mode]) if paths.mode in folders else None


def memory_tree(paths: Paths) -> Tree:
    return Tree("state/memory", paths.memory.resolve())


def skills_tree(paths: Paths) -> Tree:
    return Tree("state/skills", (paths.team / "skills").resolve())


def shared_tree(paths: Paths, agents: Iterable[str]) -> Tree:
    """What is in shared/ besides these agents' own folders."""
    return Tree("state/shared", paths.shared.resolve(), left_out=tuple(agents))


def private_tree(paths: Paths, agent: str) -> Tree:
    return Tree(f"state/agents/{agent}/private", paths.agent(agent).private)


def spool_trees(paths: Paths, agent: str) -> list[Tree]:
    spool = paths.spool(agent)
    return [Tree(f"state/spool/{agent}/{part.name}", part, (".*",)) for part in (spool.hooks, spool.notes)]


def private_memory_trees(paths: Paths, agent: str) -> list[Tree]:
    name, folders = (
        private_tree(paths, agent).name,
        sorted(paths.agent(agent).private_memories.glob("[0-9A-Z]*")),
    )
    return [Tree(f"{name}/memories/{folder.name}", folder, left_out=(".index-*",)) for folder in folders]


def shell_trees(paths: Paths, agent: str, rebuilt: tuple[str, ...] = ()) -> list[Tree]:
    """Of the team's shell, and of each private chat's that this host has."""
    team = paths.agent(agent)
    trees = [Tree(f"state/shared/{agent}", team.shared, rebuilt=rebuilt)]
    for dirs in (team, *(paths.agent(agent, chat_id) for chat_id in with_a_shell(team))):
        name = PurePosixPath("state", dirs.shell_root.relative_to(paths.state))
        trees.append(Tree(f"{name}/home", dirs.home, _NEVER_FROM_HOME, _SECRETS_IN_HOME, rebuilt))
        trees.append(Tree(f"{name}/workspace", dirs.workspace, rebuilt=rebuilt))
    return trees
