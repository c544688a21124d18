"""Keys for the network, models and their prices."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from counsel.config.values import AnyCase, Many, Section, matching
from counsel.core.hosts import Destination, HostRule
from counsel.core.prices import Price

_HTTPS = 443


def _host_rule(text: str) -> str:
    HostRule.parse(text)
    return text.strip()


def _one_host(text: str) -> str:
    try:
        Destination.parse(text := text.strip().removeprefix("https://").removesuffix("/"), _HTTPS)
    except ValueError:
        raise ValueError("give one HTTPS host, like api.github.com or git.example.com:3000") from None
    return text


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("not the name of an environment variable. Use letters, digits and _")
    return name


class Credential(Section):
    host: Annotated[str, AfterValidator(_one_host)]
    """The only host that gets the secret, over HTTPS. Add `:PORT` if that is not 443."""
    secret: str = Field(min_length=1)
    """The name of a secret that `counselctl set-secret` has stored."""
    env: Annotated[str, AfterValidator(_variable)] | None = None
    """A variable that holds the placeholder, such as `GH_TOKEN`. git needs none."""
    username: Annotated[str, matching(r"[\w.@+-]+", "give a user name with no spaces")] = "x-access-token"
    """The user that git sends with it. GitHub, GitLab and Gitea take any."""
    header: Annotated[str, matching("[A-Za-z0-9-]+", "give its name alone, like X-Api-Key")] = "Authorization"
    """The header in which the placeholder is replaced, besides `Authorization`."""

    @property
    def destination(self) -> Destination:
        return Destination.parse(self.host, _HTTPS)

    @property
    def variable(self) -> str:
        """The variable that git and MCP servers take the placeholder from."""
        return self.env or "COUNSEL_PLACEHOLDER_" + re.sub(r"[^A-Z0-9]", "_", self.secret.upper())


class Network(Section):
    mode: AnyCase[Literal["open", "public", "listed"]] = "public"
    """`open` reaches all that the host can, `public` only the internet and `allow`, `listed` only `allow`."""
    allow: Many[Annotated[str, AfterValidator(_host_rule)]] = ()
    """Hosts such as `pypi.org`, `*.npmjs.org`, `10.0.0.5:5432` or `10.0.0.0/24`."""
    credentials: tuple[Credential, ...] = ()
    """Secrets that the shell can use and not read. Their hosts count as allowed."""

    @property
    def is_isolated(self) -> bool:
        """Whether the shell has a network of its own, whose only way out is the proxy."""
        return self.mode != "open"

    @property
    def rules(self) -> list[HostRule]:
        hosts = (*self.allow, *(str(credential.destination) for credential in self.credentials))
        return [HostRule.parse(host) for host in hosts]


class NetworkKeys(Section):
    network: Network = Network()
    fallback_model: str | None = None
    """The model that takes over while `model` is overloaded or at its limit, such as `haiku`."""
    effort: AnyCase[Literal["low", "medium", "high", "xhigh", "max"]] | None = None
    """How much the model thinks, from `low` to `max`. Default: Claude Code's own."""


PerMillion = Annotated[
    float, BeforeValidator(lambda value: str(value).strip().removeprefix("$")), Field(ge=0, le=1e6)
]


class ModelPrice(Section):
    input: PerMillion
    """US dollars for a million input tokens. 0 is free."""
    output: PerMillion
    """US dollars for a million output tokens."""
    cache_read: PerMillion | None = None
    """US dollars for a million tokens that are read from the cache. Default: a tenth of `input`."""


class TeamPriceKeys(Section):
    prices: dict[str, ModelPrice] = {}  # noqa: RUF012
    """By model name. It is for models that Counsel does not know, or that cost you something else."""

    @property
    def own_prices(self) -> dict[str, Price]:
        return {
            name: Price(own.input, own.output, own.input / 10 if own.cache_read is None else own.cache_read)
            for name, own in self.prices.items()
        }
