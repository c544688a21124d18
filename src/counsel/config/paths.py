"""Where Counsel keeps things, in each of its three modes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from counsel.core.errors import ConfigError
from counsel.core.starting import Mode

# `counsel-NAME` must be a valid Unix user name, and `/NAME` a slash command.
_AGENT_NAME = re.compile(r"[a-z][a-z0-9_-]{0,22}")
EVENTS_USER = "counsel_events"  # of the webhook listener
_PACKAGE = Path(__file__).resolve().parent.parent


def check_name(name: str) -> str:
    if not _AGENT_NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} cannot name an agent. Use up to 23 lower-case letters, digits, - and _, "
            "starting with a letter."
        )
    return name


def shell_user(name: str) -> str:
    """The user of an agent's shell, and the group that it shares with its launcher."""
    return f"counsel-{check_name(name)}"


def launcher_user(name: str) -> str:
    """A user's name has at most 31 characters, so this prefix can be no longer than the shell's."""
    return f"launch-{check_name(name)}"


def shipped(folder: str) -> Path:
    """`personas`, `hooks`, `systemd` or `etc`: inside the wheel, or at the top of a checkout."""
    packaged = _PACKAGE / "shipped"
    return (packaged if packaged.is_dir() else _PACKAGE.parent.parent) / folder


@dataclass(frozen=True)
class Paths:
    mode: Mode
    config: Path
    state: Path
    sockets: Path

    @classmethod
    def system(cls) -> "Paths":
        return cls("system", Path("/etc/counsel"), Path("/var/lib/counsel"), Path("/run/counsel"))

    @classmethod
    def user(cls) -> "Paths":
        def xdg(variable: str, default: Path) -> Path:
            return Path(os.environ.get(variable) or default) / "counsel"

        return cls(
            "user",
            xdg("XDG_CONFIG_HOME", Path.home() / ".config"),
            xdg("XDG_STATE_HOME", Path.home() / ".local/state"),
            xdg("XDG_RUNTIME_DIR", Path(f"/run/user/{os.getuid()}")),
        )

    @classmethod
    def under(cls, home: Path) -> "Paths":
        home = home.resolve()
        return cls("home", home / "etc", home / "var", home / "run")

    @classmethod
    def find(cls) -> "Paths":
        """COUNSEL_HOME, else COUNSEL_MODE (the units set it), else this user's team, else the system's."""
        if home := os.environ.get("COUNSEL_HOME"):
            return cls.under(Path(home))
        mode = os.environ.get("COUNSEL_MODE")
        if mode == "user" or (mode is None and os.getuid() != 0 and os.path.isdir(cls.user().config)):
            return cls.user()
        return cls.system()

    @property
    def team_file(self) -> Path:
        return _yaml_file(self.config, "counsel")

    @property
    def credentials(self) -> Path:
        return self.config / "credentials"

    def may_read_credentials(self) -> bool:
        """A missing folder counts, so that its secrets are reported as missing."""
        return os.access(self.credentials, os.X_OK) or not os.path.exists(self.credentials)

    @property
    def memory(self) -> Path:
        return self.state / "memory"

    @property
    def shared(self) -> Path:
        return self.state / "shared"

    @property
    def team(self) -> Path:
        return self.state / "team"

    def agent_file(self, name: str) -> Path:
        return _yaml_file(self.config / "agents", check_name(name))

    def agent_files(self) -> list[Path]:
        found = (self.config / "agents").glob("[!.]*")
        return sorted(path for path in found if path.suffix.lower() in (".yaml", ".yml"))

    def agent_names(self) -> list[str]:
        return sorted({path.stem for path in self.agent_files() if _AGENT_NAME.fullmatch(path.stem)})

    def socket(self, name: str) -> Path:
        return self.sockets / check_name(name) / "control.sock"

    def agent(self, name: str, private_chat: str = "") -> "AgentPaths":
        return AgentPaths(self.state / "agents" / check_name(name), self.shared / name, private_chat)

    def spool(self, name: str) -> "SpoolPaths":
        return SpoolPaths(self.state / "spool" / check_name(name))

    def own_or_shipped(self, folder: str, name: str) -> Path:
        """The operator's file overrides the shipped one."""
        own = self.config / folder / name
        return own if own.exists() else shipped(folder) / name


@dataclass(frozen=True)
class AgentPaths:
    """With a `private_chat`, the shell's folders are those of that chat's audience."""

    root: Path
    shared: Path
    private_chat: str = ""

    @property
    def team(self) -> "AgentPaths":
        return AgentPaths(self.root, self.shared)

    @property
    def audiences(self) -> Path:
        """It has a folder for each private audience's shell, and no shell can open it."""
        return self.root / "audiences"

    @property
    def private_memories(self) -> Path:
        return self.private / "memories"

    @property
    def old_transcripts(self) -> Path:
        """From when one session served every chat."""
        return self.private / "old-transcripts"

    @property
    def sign_in(self) -> Path:
        """Where Claude Code keeps a sign-in, which the sessions of every audience must renew."""
        return self.root / "sign-in"

    @property
    def own_folders(self) -> tuple[Path, ...]:
        """Those that every agent has, outermost first."""
        shells = self.home, self.workspace, self.tmp, self.sign_in, self.audiences
        return self.root, self.private, self.session, *shells

    @property
    def shell_root(self) -> Path:
        return self.audiences / self.private_chat if self.private_chat else self.root

    @property
    def private(self) -> Path:
        return self.root / "private"

    @property
    def database(self) -> Path:
        return self.private / "state.db"

    @property
    def session(self) -> Path:
        """What the launcher writes for Claude to read: the prompt and the settings."""
        return self.root / "session"

    @property
    def own_sessions(self) -> Path:
        return self.session / (self.private_chat or "team")

    @property
    def skills(self) -> Path:
        return self.session / "skills"

    @property
    def home(self) -> Path:
        return self.shell_root / "home"

    @property
    def workspace(self) -> Path:
        return self.shell_root / "workspace"

    @property
    def tmp(self) -> Path:
        return self.shell_root / "tmp"

    @property
    def writable(self) -> tuple[Path, ...]:
        """What the shell may change."""
        own = self.home, self.workspace, self.tmp
        return own if self.private_chat else (*own, self.shared)


@dataclass(frozen=True)
class SpoolPaths:
    """Events that wait for one agent. The folder shows who wrote one, since each has its own group."""

    root: Path

    @property
    def hooks(self) -> Path:
        """From the webhook listener."""
        return self.root / "hooks"

    @property
    def notes(self) -> Path:
        """From operators, by `counselctl notify`."""
        return self.root / "notes"


def _yaml_file(folder: Path, stem: str) -> Path:
    spellings = [folder / f"{stem}{suffix}" for suffix in (".yaml", ".yml", ".YAML", ".YML")]
    return next(filter(os.path.exists, spellings), spellings[0])
