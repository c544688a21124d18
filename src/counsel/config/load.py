"""Loads and checks all that one agent is configured with. Problems are reported together."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, tzinfo
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError

from counsel.config import leaks
from counsel.config.credentials import TOKENS_BY_PLATFORM, load_secrets
from counsel.config.files import misnamed, read_source, read_text
from counsel.config.paths import AgentPaths, Paths, shipped
from counsel.config.problems import Source, explain, locate, suggest
from counsel.config.schema import AgentConfig, Allow, TeamConfig
from counsel.config.values import parse_id
from counsel.config.yamlfile import Document, read_yaml
from counsel.core import clock
from counsel.core.audiences import TEAM, Audience
from counsel.core.errors import ConfigError
from counsel.core.routing import Policy
from counsel.core.types import Json

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Teammate:
    """Another agent on this host."""

    name: str
    bot_id: str
    persona: str
    home_channel: str = ""
    users: frozenset[str] = frozenset()  # those that it lists under `allow`
    roles: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Config:
    name: str
    paths: Paths
    team: TeamConfig
    agent: AgentConfig
    local_teammates: tuple[Teammate, ...]
    secrets: Mapping[str, str] = field(repr=False)
    sources: tuple[Source, ...] = field(repr=False, compare=False)
    audience: Audience = TEAM  # whose shell and folders are meant

    def for_audience(self, audience: Audience) -> "Config":
        return self if audience == self.audience else replace(self, audience=audience)

    @cached_property
    def dirs(self) -> AgentPaths:
        return self.paths.agent(self.name, self.audience.chat_id)

    @cached_property
    def home_channels(self) -> frozenset[str]:
        """Of every agent on this host."""
        return frozenset({self.agent.home_channel, *(mate.home_channel for mate in self.local_teammates)}) - {
            ""
        }

    @cached_property
    def listed_people(self) -> frozenset[str]:
        """The owners, and those whom any agent on this host lists."""
        return frozenset(self.team.owners).union(
            self.agent.allow.users, *(m.users for m in self.local_teammates)
        )

    @cached_property
    def listed_roles(self) -> frozenset[str]:
        return frozenset(self.agent.allow.roles).union(*(mate.roles for mate in self.local_teammates))

    @cached_property
    def policy(self) -> Policy:
        agent = self.agent
        bots = {*agent.allow.bots, *agent.remote_bot_ids, *(mate.bot_id for mate in self.local_teammates)}
        return Policy(
            bot_id=agent.bot_id,
            server=self.team.server,
            home_channel=agent.home_channel,
            owners=frozenset(self.team.owners),
            users=frozenset(agent.allow.users),
            roles=frozenset(agent.allow.roles),
            teammates=frozenset(bots - {agent.bot_id}),
            listen_all=agent.listen == "all",
            dms=agent.allow.dms != "disabled",
        )

    @cached_property
    def zone(self) -> tzinfo:
        if self.team.timezone:
            return ZoneInfo(self.team.timezone)
        try:
            with open("/etc/localtime", "rb") as file:
                name = str(Path(file.name).resolve()).partition("zoneinfo/")[2]
                return ZoneInfo.from_file(file, name or "localtime")
        except FileNotFoundError:
            return UTC

    def is_approver(self, user_id: str, roles: frozenset[str]) -> bool:
        return not {*self.team.owners, *self.agent.approvers}.isdisjoint({user_id, *roles})

    def where(self, *location: str | int) -> str:
        """`file:line: key` of an agent key, to begin a problem with."""
        document, prefix = locate(location, self.sources)
        return document.where((*prefix, *location))


def personas(paths: Paths) -> dict[str, Path]:
    """By name. The operator's own override the shipped."""
    return _shipped_personas() | _personas_in(paths.config / "personas")


@cache
def _shipped_personas() -> dict[str, Path]:
    return _personas_in(shipped("personas"))


def _personas_in(folder: Path) -> dict[str, Path]:
    return {path.stem.lower(): path for path in sorted(folder.glob("*.[mM][dD]"))}


def read_persona(paths: Paths, name: str) -> str:
    known = personas(paths)
    if (path := known.get(name.removesuffix(".md"))) is None:
        unknown = f"no persona is called {name}. {suggest(name, known)}"
        raise ConfigError(misnamed(paths.config / "personas" / f"{Path(name).stem}.md") or unknown)
    if not (text := read_text(path)):
        raise ConfigError(f"{path}: empty. Describe the agent in it, or delete it.")
    return text


def read_team_instructions(paths: Paths) -> str:
    path = paths.config / "CLAUDE.md"
    return read_text(path) if path.exists() else ""


def load_team(paths: Paths) -> TeamConfig:
    document = _team_document(paths)
    return _validate(TeamConfig, document.data, [(document, ())], _platform(document))


def team_date(paths: Paths) -> date:
    """Today, in the team's time zone."""
    zone = load_team(paths).timezone
    return datetime.fromtimestamp(clock.now(), ZoneInfo(zone) if zone else None).date()


def load_config(paths: Paths, name: str, *, with_secrets: bool = True) -> Config:
    problems: list[str] = []

    def attempt(step: Callable[[], T], prefix: str = "") -> T | None:
        try:
            return step()
        except ConfigError as error:
            problems.extend(leaks.masked(prefix + problem) for problem in error.problems)
            return None

    team_file = attempt(lambda: _team_document(paths))
    agent_file = attempt(lambda: _agent_document(paths, name))
    platform, team = _platform(team_file), None
    if team_file:
        team = attempt(lambda: _validate(TeamConfig, team_file.data, [(team_file, ())], platform))
    if agent_file is None:
        raise ConfigError(*problems)

    sources: list[Source] = [(agent_file, ())]
    data = agent_file.data
    if team_file and isinstance(defaults := team_file.data.get("defaults"), dict):
        sources.append((team_file, ("defaults",)))
        data = _merge(defaults, data)
    agent = attempt(lambda: _validate(AgentConfig, data, sources, platform))
    secrets = (attempt(lambda: load_secrets(paths, name, platform)) if with_secrets else None) or {}
    for document in filter(None, (team_file, agent_file)):
        problems.extend(map(leaks.masked, leaks.in_document(document, secrets.values())))
    problems.extend(leaks.in_text(attempt(lambda: read_team_instructions(paths)) or "", "CLAUDE.md"))
    if isinstance(persona := data.get("persona", "assistant"), str):
        document, prefix = locate(("persona",), sources)
        place = document.where((*prefix, "persona")) + ": "
        text = attempt(lambda: read_persona(paths, persona.lower()), place) or ""
        problems.extend(leaks.in_text(text, f"personas/{Path(persona).stem}.md"))
    if team is None or agent is None:
        raise ConfigError(*problems)

    config = Config(name, paths, team, agent, _local_teammates(paths, name, team), secrets, tuple(sources))
    problems.extend(_conflicts(config))
    if problems:
        raise ConfigError(*problems)
    return config


def _team_document(paths: Paths) -> Document:
    if not paths.team_file.exists():
        missing = f"{paths.team_file}: missing. Set up a team with: counselctl add-agent NAME"
        raise ConfigError(misnamed(paths.team_file) or missing)
    return read_yaml(read_source(paths.team_file), paths.team_file.name)


def _agent_document(paths: Paths, name: str) -> Document:
    path = paths.agent_file(name)
    if not path.exists():
        missing = f"{path}: missing. Create the agent with: counselctl add-agent {name}"
        raise ConfigError(misnamed(path) or missing)
    return read_yaml(read_source(path), f"agents/{path.name}")


def _platform(team_file: Document | None) -> str | None:
    """Read ahead of validation, since it decides what an id looks like. None if the file does not tell."""
    named = str(team_file.data.get("platform") or "discord").lower() if team_file else None
    return named if named in TOKENS_BY_PLATFORM else None


def _validate(model: type[Model], data: Json, sources: list[Source], platform: str | None) -> Model:
    problems = list(sources[0][0].problems.values())
    try:
        valid = model.model_validate(data, context={"platform": platform})
    except ValidationError as error:
        problems += explain(error, model, sources)
    else:
        if not problems:
            return valid
    raise ConfigError(*problems)


def _merge(base: Json, over: Json) -> Json:
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merge(base[key], over[key])
    return merged


def _local_teammates(paths: Paths, me: str, team: TeamConfig) -> tuple[Teammate, ...]:
    found = []
    for name in paths.agent_names():
        if name == me:
            continue
        try:
            data = _merge(team.defaults, _agent_document(paths, name).data)
            mate = Teammate(name, parse_id(data.get("bot_id")), str(data.get("persona", "assistant")).lower())
            with suppress(ValueError):
                allow, home = (
                    Allow.model_validate(data.get("allow") or {}),
                    parse_id(data.get("home_channel")),
                )
                mate = replace(
                    mate, home_channel=home, users=frozenset(allow.users), roles=frozenset(allow.roles)
                )
            found.append(mate)
        except (ConfigError, ValueError):
            continue  # a teammate's broken file is that teammate's problem
    return tuple(found)


def _conflicts(config: Config) -> Iterator[str]:
    for mate in config.local_teammates:
        if mate.bot_id == config.agent.bot_id:
            yield f"{config.where('bot_id')}: {mate.name} uses this bot too. Give each agent its own."
    if config.team.platform != "discord":
        yield from _only_for_discord(config)
    for variable, secret in config.agent.secret_env.items():
        if config.secrets and secret not in config.secrets:
            place = config.where("secret_env", variable)
            yield f"{place}: no secret has that name. Store it with: counselctl set-secret"


def _only_for_discord(config: Config) -> Iterator[str]:
    agent, platform = config.agent, config.team.platform_name
    if agent.manage_server:
        reason = f"it builds Discord's channels, roles and permissions, and the team is on {platform}"
        yield f"{config.where('manage_server')}: {reason}. Remove it."
    if agent.images.provider == "midjourney":
        reason = f"Midjourney's bot is only on Discord, and the team is on {platform}"
        yield f"{config.where('images', 'provider')}: {reason}. Use openai."
    if agent.images.watch.channels:
        reason = f"it follows Midjourney and other bots of Discord, and the team is on {platform}"
        yield f"{config.where('images', 'watch')}: {reason}. Remove it."
