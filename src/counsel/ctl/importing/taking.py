"""Sets a plan against what this host has, shows the result, and then writes it. Nothing is overwritten."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.files import read_text, write_file
from counsel.config.load import personas
from counsel.config.paths import Paths, shipped
from counsel.core.errors import ConfigError, CounselError
from counsel.core.redaction import MASK, Redactor
from counsel.core.types import Json
from counsel.ctl import host
from counsel.ctl.importing.accounting import unaccounted
from counsel.ctl.importing.plan import AgentPlan, Plan
from counsel.ctl.setup import applying, secrets
from counsel.ctl.setup.drafts import Draft, as_list, removed_file
from counsel.ctl.setup.options import server_id
from counsel.features.team.memory import entries, layout
from counsel.features.team.skills import contents
from counsel.features.team.skills.contents import Files
from counsel.features.team.skills.library import Library, Skill

_ON_A_SERVER = ("home_channel", "approvals_channel")
_MARK = "# Imported from "
_LIMITS = ("permissions.deny", "permissions.ask")  # lists that gain what they lack


@dataclass
class Import:
    paths: Paths
    plan: Plan
    taken: list[str] = field(default_factory=list)  # in words
    _config: dict[Path, str] = field(default_factory=dict)
    _tokens: dict[str, str] = field(default_factory=dict, repr=False)
    _memory: dict[str, str] = field(default_factory=dict)
    _skills: dict[Skill, Files] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Works out every change, and makes none."""
        self.mask = Redactor(self.plan.secrets).mask
        self._team = Draft.of_team(self.paths)
        self._keep_agents_apart()
        self._prepare_team()
        for name, agent in self.plan.agents.items():
            self._prepare_agent(name, agent)
        self._prepare_instructions()
        self._prepare_memory()
        self._prepare_skills()
        self.plan.left += unaccounted(self.plan)

    def run(self, person: str) -> None:
        """The config changes together or not at all. What follows it can simply be imported again."""
        paths = self.paths
        if self._config or self._tokens:
            with applying.changing(paths, paths.agent_names()) as changes:
                changes.prepare_team(paths)
                for name, token in self._tokens.items():
                    changes.prepare_agent(paths, name)
                    secrets.store(changes, paths, name, DISCORD_TOKEN, token)
                for path, text in self._config.items():
                    changes.write(path, text)
        host.prepare_team(paths)
        with _writing(paths.memory):
            for file, text in self._memory.items():
                present = layout.read(paths.memory, file)
                write_file(paths.memory / file, f"{present}\n{_new_in(text, present)}".lstrip("\n"), 0o660)
        library = Library(paths)
        for skill, files in self._skills.items():
            library.install(skill, files, after=0, origin=f"imported from {self.plan.tool}", by=person)

    def _without_secrets(self, text: str, place: str) -> str:
        """The operator is told, since a dummy key may be an ordinary word, as in `apiKey: ollama`."""
        if (masked := self.mask(text)) != text:
            self.plan.left.append(
                f"{place}: it repeats a key or token, which becomes {MASK}. Check it there."
            )
        return masked

    def _keep_agents_apart(self) -> None:
        """No agent gets the name or the bot of another, whether that one is here or comes with it."""
        plan, paths = self.plan, self.paths
        kept = (path.name.partition(".")[0] for path in (paths.config / "agents").glob("*.yaml.removed"))
        here = {name: Draft.of_agent(paths, name) for name in (*paths.agent_names(), *kept)}
        for name, agent in list(plan.agents.items()):
            # It may have been given another name when it was first imported.
            earlier = next((each for each, draft in here.items() if _marker(agent) in draft.text), None)
            if earlier and not agent.is_named and earlier not in plan.agents:
                plan.rename(name, earlier)
            elif name in here and not _is_the_same(here[name], agent):
                if agent.is_named:
                    raise CounselError(f"{name} is another agent already. Give --agent a new name.")
                plan.rename(name, free := plan.free_name(name, here.__contains__))
                plan.left.append(f"The name {name}: another agent has it, so this one becomes {free}.")
        bots = {draft.get("bot_id"): name for name, draft in here.items()}
        for name, agent in plan.agents.items():
            if (bot := agent.keys["bot_id"]) and bots.setdefault(bot, name) != name:
                agent.token = agent.keys["bot_id"] = None
                plan.left.append(f"{name}'s bot: {bots[bot]} has the same one. Make a bot for {name}.")

    def _prepare_team(self) -> None:
        team, wanted = self._team, self.plan.team
        present = team.get("server")
        if present and wanted.get("server") not in (None, server_id(present)):
            self.plan.left.append("Its channels: they are on another Discord server than this team.")
            for agent in self.plan.agents.values():
                agent.keys = {key: value for key, value in agent.keys.items() if key not in _ON_A_SERVER}
        if added := self._set_keys(team, wanted, None):
            self._config[team.path] = team.text
            self.taken.append(f"The team: {added}")

    def _prepare_agent(self, name: str, agent: AgentPlan) -> None:
        paths, draft = self.paths, Draft.of_agent(self.paths, name)
        exists, before = draft.path.exists(), draft.text
        is_same_bot = draft.get("bot_id") in (None, agent.keys["bot_id"]) or not agent.keys["bot_id"]
        parts = [self._set_keys(draft, agent.keys, name), self._prepare_persona(name, agent, draft)]
        has_token = secrets.stored(paths, name, DISCORD_TOKEN) is not None
        if agent.token and is_same_bot and not has_token:
            try:
                self._tokens[name], has_token = secrets.as_bot_token(agent.token), True
                parts.append("its bot token")
            except ConfigError as error:
                self.plan.left.append(f"{name}'s token: {error}")
        needed = (*map(draft.get, ("bot_id", "home_channel")), *map(self._team.get, ("server", "owners")))
        if draft.text != before:
            if _MARK not in draft.text:
                draft.text = f"{draft.text.rstrip()}\n\n{_marker(agent)}"
            # An incomplete file would stop the team's commands. It waits where `add-agent` picks it up.
            is_complete = exists or (has_token and all(needed))
            self._config[draft.path if is_complete else removed_file(paths, name)] = draft.text
        if any(parts):
            self.taken.append(f"The agent {name}: {', '.join(filter(None, parts))}")

    def _set_keys(self, draft: Draft, keys: Json, agent: str | None) -> str:
        """Adds those that the file lacks and that Counsel accepts. Returns them, in words."""
        added = []
        for key, wanted in keys.items():
            value, present = wanted, draft.get(*key.split("."))
            if key in _LIMITS and value:
                inherited = as_list(present or self._team.get("defaults", *key.split(".")))
                value = list(dict.fromkeys([*inherited, *value]))
            if not value or present == value:
                continue
            if present and key not in _LIMITS:
                self.plan.left.append(f"{draft.name}: {key} is set already, and stays as it is.")
                continue
            before = draft.text
            try:
                draft.set(tuple(key.split(".")), _as_text(value))
                self._rehearse(key, value, agent)
                added.append(key if isinstance(value, dict) else f"{key} {_in_words(value)}")
            except ConfigError as error:
                if key in _LIMITS:
                    raise CounselError(
                        f"Nothing was taken, since {agent} would lose a limit: {error.problems[0]}"
                        "\nReword that rule at the source, and import again."
                    ) from None
                draft.text = before
                self.plan.left.append(f"{agent or 'The team'}'s {error.problems[0].partition(': ')[2]}")
        return ", ".join(added)

    def _rehearse(self, key: str, value: object, agent: str | None) -> None:
        """By itself, so that no other key's problem is blamed on this one."""
        alone = Draft(Path(), key, "", is_changed=False)
        alone.set(tuple(key.split(".")), _as_text(value))
        applying.rehearse(self.paths, "" if agent else alone.text, agent_text=alone.text if agent else "")

    def _prepare_persona(self, name: str, agent: AgentPlan, draft: Draft) -> str:
        if not (text := self._without_secrets(agent.persona, f"{name}'s persona")):
            return ""
        known = personas(self.paths)
        # A file named like a shipped persona would take its place for every agent.
        fitting = (n for n in (name, f"{name}-imported") if n not in known or read_text(known[n]) == text)
        if (persona := next(fitting, None)) is None:
            self.plan.left.append(f"{name}'s persona: personas/{name}-imported.md differs, and stays.")
            return ""
        if draft.get("persona") in (None, "assistant"):
            draft.set(("persona",), persona)
        elif draft.get("persona") != persona:
            self.plan.left.append(f"{draft.name}: it keeps its persona. To change, set `persona: {persona}`.")
        if persona in known:
            return ""
        self._config[self.paths.config / "personas" / f"{persona}.md"] = f"{text}\n"
        return f"the persona personas/{persona}.md"

    def _prepare_instructions(self) -> None:
        path = self.paths.config / "CLAUDE.md"
        text = self._without_secrets(self.plan.instructions, path.name)
        present = read_text(path) if path.exists() else ""
        if text not in present:
            is_default = present == read_text(shipped("etc") / "CLAUDE.md")
            self._config[path] = f"{'' if is_default else present}\n\n{text}\n".lstrip()
            self.taken.append("Instructions for every agent, added to CLAUDE.md")

    def _prepare_memory(self) -> None:
        for file, text in self.plan.memory.items():
            masked = entries.printable(self._without_secrets(text, repr(file)))
            if not file.isprintable():
                self.plan.left.append(f"{file!r}: its name holds a control character. Rename it.")
            elif _new_in(masked, layout.read(self.paths.memory, file)):
                self._memory[file] = masked
        if names := list(self._memory):
            more = f" and {len(names) - 10} more" if len(names) > 10 else ""
            self.taken.append(f"Memory: {', '.join(names[:10])}{more}")

    def _prepare_skills(self) -> None:
        library = Library(self.paths)
        for skill, files in self.plan.skills.items():
            text = contents.whole_text(files)
            if self.mask(text) != text:
                self.plan.left.append(f"The skill {skill.name}: it holds a secret. Take that out first.")
            elif not library.latest_number(skill):
                self._skills[skill] = files
                warning = ", which has hooks, commands or allowed-tools" * contents.runs_unasked(files)
                self.taken.append(f"The skill {skill.name}, for {skill.holder}{warning}")
            elif library.files(skill) != files:
                self.plan.left.append(f"The skill {skill.name}: another version is here, and stays.")


def _marker(agent: AgentPlan) -> str:
    """A comment in the agent's file, by which a later import knows it."""
    return f"{_MARK}{agent.origin!a}\n"


def _is_the_same(draft: Draft, agent: AgentPlan) -> bool:
    """The operator may also name an agent of their own, as long as it is not another bot."""
    bots = draft.get("bot_id"), agent.keys["bot_id"]
    if _marker(agent) in draft.text or (all(bots) and bots[0] == bots[1]):
        return True
    return agent.is_named and _MARK not in draft.text and not all(bots)


def _new_in(text: str, present: str) -> str:
    """The entries of `text` that a memory file lacks, each under its heading."""
    known = {entry.text for entry in entries.parse(present)}
    new: list[entries.Entry] = []
    known_heading: list[entries.Entry] = []
    for entry in entries.parse(text):
        is_heading = entry.source.startswith("#")
        if entry.text not in known:
            new += [entry] if is_heading else [*known_heading, entry]
            known_heading = []
        elif is_heading:
            known_heading = [entry]
    return entries.render(new)


def _as_text(value: Any) -> Any:
    """The config keeps every scalar as text."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items() if item not in (None, {}, [])}
    return list(map(_as_text, value)) if isinstance(value, list) else str(value)


def _in_words(value: object) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)


@contextmanager
def _writing(memory: Path) -> Iterator[None]:
    """Under the lock that launchers take, and for their group. The next one to look commits the files."""
    folder, umask = os.open(memory, os.O_RDONLY | os.O_DIRECTORY), os.umask(0o007)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.umask(umask)
        os.close(folder)
