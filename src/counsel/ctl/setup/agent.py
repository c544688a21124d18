"""`add-agent`: ask everything, then make it all or nothing. A second run changes only what differs."""

import shlex
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace

from counsel.agent.checks import checked_config
from counsel.config.credentials import ANTHROPIC_KEY
from counsel.config.load import Config, read_persona
from counsel.config.paths import Paths, check_name
from counsel.config.roster import role_in
from counsel.config.values import parse_id
from counsel.core.errors import CounselError
from counsel.ctl import account, host
from counsel.ctl.output import say, warn
from counsel.ctl.setup import applying, restarting, secrets
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.backups import offer_backups
from counsel.ctl.setup.changes import Changes, all_or_nothing
from counsel.ctl.setup.choices import model_choices
from counsel.ctl.setup.colleagues import Colleagues
from counsel.ctl.setup.drafts import Draft, as_list, removed_file
from counsel.ctl.setup.names import Names
from counsel.ctl.setup.options import AgentFlags, TeamFlags, server_id
from counsel.ctl.setup.roles import roles
from counsel.ctl.setup.team import has_account, take_key
from counsel.shell.errors import how_to_isolate
from counsel.shell.network import isolation_obstacle

_ABOUT_DMS = (
    "\nA DM is private: there an agent has notes and a working folder of its own, and cannot change the "
    "team's files. If you work alone, you probably want your DMs to belong to the team. Anyone whom you list "
    "later can then learn what was said in them."
)


class AgentSetup(ABC):
    """The steps that all platforms share. A subclass has those of one platform."""

    def __init__(
        self,
        paths: Paths,
        name: str,
        asker: Asker,
        team: TeamFlags,
        flags: AgentFlags,
        colleagues: Colleagues | None = None,
    ) -> None:
        self._paths, self._name, self._asker = paths, check_name(name), asker
        self._team_flags, self._flags, self._colleagues = team, flags, colleagues
        host.require_root(paths)
        self._team, self._agent = Draft.of_team(paths), Draft.of_agent(paths, name)
        self._is_new = not self._agent.path.exists()
        self._uses_unit = flags.start and host.has_systemd(paths)

    def run(self) -> None:
        self._take_flags()
        with self._connected():
            tokens, names = self._log_in(), self._join()
            if self._colleagues:
                self._colleagues.add_to(self._agent, self._team, names, self._asker)
            self._choose_persona_and_model()
            self._choose_network()
            self._choose_owner_dms()
            is_key_needed = self._is_new and not has_account(self._paths, self._team, self._agent)
            key = take_key(self._asker, self._team_flags, is_needed=is_key_needed)
            before = {name: applying.inspect(self._paths, name) for name in self._affected(key)}
            with all_or_nothing() as changes:
                self._move_in(changes)
                config = self._write(changes, tokens, key)
                is_started = self._uses_unit and self._start(changes)
            for path in filter(lambda path: path.exists(), changes.files):
                say(f"Saved {path}")
            if self._is_new:
                self._say_hello(config)
        if key and (finding := account.examine(config)).status == "fault":
            warn(f"The key is stored, but {finding.detail}. {finding.fix}")
        if changes.files:
            fresh = {self._name} if is_started or self._is_new else set()
            for failure in applying.update(self._paths, {n: c for n, c in before.items() if n not in fresh}):
                say(failure)
            applying.tell_teammates(self._paths, but={self._name, *before})
        if not (changes.files or is_started):
            say(f"{self._name} is set up already. Nothing to change.")
        else:
            self._say_what_next(config, lacks_account=is_key_needed and not key)
        is_first = self._is_new and self._uses_unit and self._paths.agent_names() == [self._name]
        offer_backups(self._paths, self._asker, self._flags.backups, is_first_agent=is_first)

    @abstractmethod
    def _connected(self) -> AbstractContextManager[None]:
        """The other steps of the platform run inside this, but for `_link`."""

    @abstractmethod
    def _log_in(self) -> dict[str, str]:
        """Take and check the bot's tokens, and return them by the names of their secrets."""

    @abstractmethod
    def _join(self) -> Names:
        """Settle the server, the owners and the home channel. Nothing is created yet."""

    @abstractmethod
    def _move_in(self, changes: Changes) -> None:
        """Create or join the home channel, and set `home_channel`."""

    @abstractmethod
    def _post(self, config: Config, text: str) -> None:
        """Post in the home channel, and notify only the owners."""

    @abstractmethod
    def _link(self, config: Config) -> str:
        """Return the address of the home channel."""

    def _take_flags(self) -> None:
        """All that can be found wrong before a token is pasted, since Discord shows it only once."""
        team, flags = self._team, self._team_flags
        if flags.key_file == "-" == self._flags.token_file:
            raise CounselError("Only one secret can come from stdin. Give the other in a file.")
        self._agent.set_agent_keys(self._flags)
        team.set_team_keys(replace(flags, server=None if team.get("server") else flags.server, owners=()))
        applying.rehearse(self._paths, team.text, self._name, self._agent.text)
        if flags.server and flags.server != server_id(team.get("server")):
            raise CounselError(
                "The team is on another server. Move all of it with: counselctl setup --server ID"
            )
        owners = as_list(team.get("owners"))
        if added := [owner for owner in dict.fromkeys(flags.owners) if owner not in map(parse_id, owners)]:
            team.set(("owners",), [*owners, *added])
        if self._uses_unit and host.unit_property(self._paths, self._name, "LoadState") == "not-found":
            command = "counselctl install" + " --user" * (self._paths.mode == "user")
            raise CounselError(f"Counsel's units are not installed. Run `{command}` first.")

    def _note_bot(self, bot_id: str, bot_name: str) -> None:
        known = self._agent.get("bot_id") and parse_id(self._agent.get("bot_id"))
        if known and known != bot_id and not self._is_new:
            raise CounselError(
                f"{self._name} exists, with another bot than {bot_name}. Choose another name, "
                f"or change its bot with: counselctl set-token {self._name} --new-bot"
            )
        if known != bot_id:
            self._agent.set(("bot_id",), bot_id)

    def _choose_persona_and_model(self) -> None:
        if self._is_new and not self._agent.get("persona"):
            known = roles(self._paths)
            default = self._name if self._name in known else str(self._setting("persona") or "assistant")
            self._agent.set(("persona",), self._asker.choose("Persona", known, default))
            if not self._setting("model"):
                model = self._asker.choose("Model", model_choices(), "default")
                self._agent.set(("model",), None if model == "default" else model)

    def _choose_network(self) -> None:
        if self._agent.get("network", "mode") or self._team.get("defaults", "network", "mode"):
            return
        if (obstacle := isolation_obstacle(as_system_unit=self._paths.mode == "system")) is None:
            return
        problem = f"This host cannot give the agent's shell a network of its own: {obstacle}."
        if not self._asker.confirm(f"{problem} Let it reach all that this host can?", default=False):
            raise CounselError(
                f"{problem} {how_to_isolate(self._paths.mode)}. "
                "Or let the shell reach all that this host can, with: --set network.mode=open"
            )
        self._agent.set(("network", "mode"), "open")

    def _choose_owner_dms(self) -> None:
        """It is asked once for a team: an answer of no leaves an empty `team_chats`."""
        team, choice = self._team, self._flags.owner_dms
        if choice is None and self._is_new and self._asker.is_interactive and team.get("team_chats") is None:
            say(_ABOUT_DMS)
            choice = (
                "team" if self._asker.confirm("Do the owner's DMs belong to the team?", False) else "private"
            )
        if choice:
            owners, named = list(map(parse_id, as_list(team.get("owners")))), as_list(team.get("team_chats"))
            others = [entry for entry in named if parse_id(entry) not in owners]
            wanted = [*others, *(owners if choice == "team" else ())]
            if team.get("team_chats") is None or {*map(parse_id, wanted)} != {*map(parse_id, named)}:
                team.set(("team_chats",), wanted)

    def _setting(self, key: str) -> object:
        return self._agent.get(key) or self._team.get("defaults", key)

    def _affected(self, key: str | None) -> list[str]:
        """Those for which a plain reload may not be enough."""
        is_team_wide = self._team.is_changed or (key and self._key_owner(key) is None)
        return [name for name in self._paths.agent_names() if is_team_wide or name == self._name]

    def _key_owner(self, key: str) -> str | None:
        """The first key is the team's. Another is the agent's own, so that no teammate's account changes."""
        has_own = secrets.stored(self._paths, self._name, ANTHROPIC_KEY) is not None
        return (
            self._name
            if has_own or secrets.stored(self._paths, None, ANTHROPIC_KEY) not in (None, key)
            else None
        )

    def _write(self, changes: Changes, tokens: dict[str, str], key: str | None) -> Config:
        paths, name = self._paths, self._name
        changes.prepare_agent(paths, name)
        for secret, token in tokens.items():
            secrets.store(changes, paths, name, secret, token)
        if key:
            secrets.store(changes, paths, self._key_owner(key), ANTHROPIC_KEY, key)
        self._team.save(changes)
        self._agent.save(changes)
        if self._is_new:
            changes.delete(removed_file(paths, name))
        return checked_config(paths, name)

    def _start(self, changes: Changes) -> bool:
        """False if it was running."""
        paths, unit = self._paths, host.unit(self._name)
        if host.unit_property(paths, self._name, "UnitFileState") != "enabled":
            changes.on_undo(lambda: host.systemctl(paths, "disable", unit))
        host.systemctl(paths, "enable", "counsel.target", unit)
        if host.is_active(paths, self._name):
            return False
        say(f"Starting {unit}")
        changes.on_undo(lambda: host.systemctl(paths, "reset-failed", unit, check=False))
        changes.on_undo(lambda: host.systemctl(paths, "stop", unit))
        restarting.start(paths, self._name)
        # While the target is inactive, a restart of it after an upgrade would not reach the agents.
        host.systemctl(paths, "start", "--job-mode=ignore-dependencies", "counsel.target")
        return True

    def _say_hello(self, config: Config) -> None:
        owners = list(config.team.owners)
        role = role_in(read_persona(config.paths, config.agent.persona))
        when = "" if self._uses_unit else " once I am started"
        text = (
            f"Hello {' '.join(f'<@{owner}>' for owner in owners)}, I am {config.name}. {role}\n"
            f"Write here and I will answer{when}. In other channels, mention me."
        )
        try:
            self._post(config, text)
        except CounselError as error:
            say(f"{config.name} could not say hello. {error} See: counselctl doctor")

    def _say_what_next(self, config: Config, *, lacks_account: bool) -> None:
        paths, name = self._paths, self._name
        say(f"\n{name} is {'running' if self._uses_unit else 'set up'}.")
        if lacks_account:
            say(f"It has no Claude account yet. Run `counselctl set-key` or `counselctl login {name}`.")
        if self._uses_unit:
            say(f"Its log: {shlex.join(host.journalctl(paths, name))}")
        elif host.has_systemd(paths):
            say(f"Start it with: systemctl{' --user' * (paths.mode == 'user')} enable --now counsel@{name}")
        elif not applying.is_running(name):
            say(f"Run it with: {applying.foreground_command(paths, name)}")
        say(f"Talk to it at {self._link(config)}")


def agree_to_new_bot(asker: Asker, bot_name: str, is_agreed: bool) -> None:
    if not (is_agreed or asker.confirm(f"That is another bot, {bot_name}. Change to it?", False)):
        raise CounselError(f"That token is of another bot, {bot_name}. To change to it, add --new-bot.")
