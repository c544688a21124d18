"""Keys for events from outside the chat."""

import hashlib
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from counsel.config.credentials import LAUNCHER_SECRETS
from counsel.config.values import AnyCase, Duration, Id, Many, Rule, Section, between, matching

SenderKind = Literal["github", "gitea", "forgejo", "gitlab", "alertmanager", "generic"]
ROUTE_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)


def _route_name(name: str) -> str:
    if not ROUTE_NAME.fullmatch(name):
        raise ValueError("cannot name a route. Use up to 64 letters, digits, - and _")
    return name


def _secret_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise ValueError("give the name of a secret, like ci-hook. Store it with: counselctl set-secret")
    if name in LAUNCHER_SECRETS:
        raise ValueError("that secret is for the chat platform or Anthropic alone. Store another for this")
    return name


def _dotted(conditions: Any) -> Any:
    """`a: {b: c}` means the same as `a.b: c`."""
    if not isinstance(conditions, dict):
        return conditions
    flat: dict[str, Any] = {}
    for key, value in conditions.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": wanted for inner, wanted in _dotted(value).items()}
        else:
            flat[key] = value
    return flat


def _one_or_more(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("write each field and its value below it, like `action: opened`")
    return _one_or_more_rules(value)


def _one_or_more_rules(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def _repository(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix(".git").replace("://www.github.com/", "://github.com/")
    parts = urlsplit(url)
    is_plain = parts.hostname and not (parts.username or parts.query or parts.fragment)
    if (
        parts.scheme not in ("http", "https")
        or not is_plain
        or not re.fullmatch(r"(/[\w.~-]+){2,}", parts.path)
    ):
        raise ValueError("give the repository's web address, like https://github.com/org/app")
    # Elsewhere, the forge itself may be served under a path.
    if parts.hostname == "github.com" and parts.path.count("/") > 2:
        raise ValueError("that is a page inside the repository. End the address after OWNER/NAME")
    return url


def _address(text: str) -> str:
    found = re.fullmatch(r"(?:(\[[0-9a-fA-F:.]+\]|[\w.-]+):)?([0-9]{1,5})", text.strip())
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError("write it as HOST:PORT, like 127.0.0.1:8421")
    return f"{found[1] or '127.0.0.1'}:{found[2]}"


@lru_cache(128)
def _compiled(pattern: str) -> Any:
    """RE2 takes a time that is linear in the text, whatever a bot posts."""
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 1 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(
            r"not a regular expression. Put a backslash before any of ( ) [ * + ? that stands for itself"
        ) from None


def _pattern(text: str) -> str:
    _compiled(text)
    return text


RouteName = Annotated[str, AfterValidator(_route_name)]
SecretName = Annotated[str, AfterValidator(_secret_name)]
Account = Annotated[str, matching(r"[^\s,]+", "give one account, or a list like [ann, bob]")]
Conditions = Annotated[dict[str, Many[str]], BeforeValidator(_dotted)]


class Handling(Section):
    prompt: str = Field("", max_length=8000)
    """What the agent is to do with such an event. Default: look into it, and report."""
    channel: Id | None = None
    """Where the agent works on it and reports. Default: its home channel."""
    powers: AnyCase[Literal["report", "full"]] = "report"
    """`report` uses a fresh session that asks before it changes anything. `full` uses the chat's own."""
    allow: Many[Rule] = ()
    """Claude Code rules for calls that need no approval under `powers: report`."""

    @model_validator(mode="after")
    def _allow_has_an_effect(self) -> Self:
        if self.allow and self.powers == "full":
            raise ValueError("`allow` is for `powers: report`. Set that, or move the rules to `permissions`")
        return self


class Watch(Handling):
    channel: Id
    """The channel, with its threads. The agent reports where the post is."""
    senders: Many[Id] = Field(min_length=1)
    """The ids of the webhooks or bots. A webhook's id is the number in its URL."""
    match: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)] | None = None
    """Only a message that holds this regular expression wakes the agent. `(?i)` in front ignores case."""
    prompt: str = Field("", max_length=8000)
    """What the agent is to do about each such message."""

    @property
    def route(self) -> str:
        """A rule has no name, and its place in the list can change."""
        chosen = repr((self.senders, self.match)).encode(errors="replace")
        return f"watch:{self.channel}-{hashlib.sha256(chosen).hexdigest()[:6]}"

    def matches(self, text: str) -> bool:
        return not self.match or bool(_compiled(self.match).search(text.encode(errors="replace").decode()))


class Webhook(Handling):
    kind: AnyCase[SenderKind]
    """Who sends it. That decides how the secret is checked, and what the digest shows."""
    secret: SecretName
    """The name of the secret in `credentials/` that the sender also has."""
    when: Annotated[tuple[Conditions, ...], BeforeValidator(_one_or_more)] = ()
    """Fields that the payload must have, as `path.to.field: value`. A list gives alternatives."""


class Followed(Handling):
    url: Annotated[str, AfterValidator(_repository)]
    """The repository's web address."""
    kind: AnyCase[Literal["github", "gitea", "forgejo"]] | None = None
    """Default: `github` on github.com, and `gitea` elsewhere."""
    secret: SecretName
    """The name of the secret that holds an access token. The team can share one account."""
    label: str | None = None
    """The label that gives an issue to this agent. Default: the agent's name."""
    users: Many[Account] = ()
    """Accounts that may start work, besides those with write access."""
    every: Annotated[Duration, between(1)] = 60
    """How often to look."""
    hold_merges: bool = True
    """Whether a merge or a push to the default branch waits for an approver's tap."""
    powers: AnyCase[Literal["report", "full"]] = "full"
    """As for a webhook. The default is `full`, since only trusted people start this work."""

    @property
    def forge(self) -> str:
        return self.kind or ("github" if urlsplit(self.url).hostname == "github.com" else "gitea")


class EventKeys(Section):
    webhooks: dict[RouteName, Webhook] = {}  # noqa: RUF012
    """Routes for webhooks, by name. Each is served at `POST /hooks/AGENT/NAME`."""
    follow: dict[RouteName, Followed] = {}  # noqa: RUF012
    """Repositories on GitHub or Gitea to poll for issues, comments, reviews and checks, by any name."""
    watch: Annotated[tuple[Watch, ...], BeforeValidator(_one_or_more_rules)] = ()
    """Webhooks and bots, such as CI or alerts, whose posts in a channel are events."""
    failed_units: Handling = Handling()
    """How to handle what `counsel-notify@.service` sends."""
    max_event_turns: int = Field(30, ge=1)
    """How many turns one route may cause in an hour. Alike events may use half. The rest wait, folded."""
    event_gather: Annotated[Duration, between(0, 600)] = 2
    """How long an event waits for alike ones, which then share its turn."""


class EventListener(Section):
    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:8421"
    """Where `counsel-events.service` takes webhooks, as HOST:PORT. It speaks plain HTTP."""
    unit_agent: AnyCase[str] | None = None
    """The agent that `counsel-notify@.service` tells of failed units. Default: the first by name."""


class TeamEventKeys(Section):
    events: EventListener = EventListener()
