"""The flags that the set-up commands share. Light enough for `counselctl --help`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from counsel.core.durations import format_duration, parse_duration

F = TypeVar("F", bound=Callable[..., Any])

WAIT_SECONDS = 600
SECRET_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)


@dataclass(frozen=True)
class TeamFlags:
    platform: str | None = None
    server: str | None = None
    owners: tuple[str, ...] = ()
    timezone: str | None = None
    key_file: str | None = None
    api_url: str | None = None
    gateway_url: str | None = None


@dataclass(frozen=True)
class AgentFlags:
    token_file: str | None = None
    channel: str | None = None
    create_channel: bool = False
    persona: str | None = None
    model: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    wait: float = WAIT_SECONDS
    start: bool = True
    owner_dms: str | None = None
    backups: bool | None = None


def take_team_flags(flags: dict[str, Any]) -> TeamFlags:
    """Move those of `team_options` out of a command's arguments."""
    return TeamFlags(**{name: flags.pop(name) for name in TeamFlags.__annotations__})


def server_id(text: str) -> str:
    from counsel.config.values import parse_id

    return parse_id(text, link_part=0)


def discord_id(text: str) -> str:
    from counsel.config.values import parse_id

    return parse_id(text)


def assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise ValueError("write it as NAME=VALUE")
    return key.strip(), value


def _all(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


yes_option = click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take what would be proposed.")
file_option = click.option(
    "--file", type=SECRET_FILE, help="Read it from this file. Default: ask without echo, or read stdin."
)
team_options = _all(
    click.option(
        "--platform",
        type=click.Choice(["discord", "slack"], case_sensitive=False),
        help="Where a new team talks. Default: ask at a terminal, or discord.",
    ),
    click.option(
        "--server", type=server_id, metavar="ID", help="The server or workspace. Default: the bot's."
    ),
    click.option(
        "--owner",
        "owners",
        type=discord_id,
        metavar="ID",
        multiple=True,
        help="Who commands the team; repeat it for several. Default: the owner of the bot's application, "
        "or of the Slack workspace.",
    ),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin. Default: the host's."),
    click.option("--key-file", type=SECRET_FILE, help="A file with the Anthropic API key, or - for stdin."),
    click.option("--api-url", metavar="URL", help="The platform's API, for a proxy or a local stand-in."),
    click.option("--gateway-url", metavar="URL", help="Discord's gateway, for a proxy or a local stand-in."),
)
key_options = _all(
    click.option("--model", help="A Claude Code model name or alias, such as sonnet."),
    click.option(
        "--env",
        type=assignment,
        metavar="NAME=VALUE",
        multiple=True,
        help="An environment variable for Claude and its shell. No secrets.",
    ),
    click.option(
        "--set",
        "settings",
        type=assignment,
        metavar="KEY=VALUE",
        multiple=True,
        help="Any agent key, with its value in YAML, such as permissions.mode=ask.",
    ),
)
joining_options = _all(
    click.option(
        "--create-channel",
        is_flag=True,
        help="Create the home channel if it is missing. Discord's invite link then asks for Manage Channels.",
    ),
    click.option(
        "--wait",
        type=parse_duration,
        metavar="DURATION",
        default=format_duration(WAIT_SECONDS),
        show_default=True,
        help="How long to wait for a step in the browser, such as the invite.",
    ),
    click.option(
        "--owner-dms",
        type=click.Choice(["team", "private"], case_sensitive=False),
        help="Whether the owners' DMs work in the team's files and memory. Default: private.",
    ),
    click.option(
        "--backups/--no-backups",
        default=None,
        help="Turn on the timer for daily backups. Default: ask at a terminal, for a team's first agent.",
    ),
    click.option("--start/--no-start", default=True, help="Enable and start the unit. Default: yes."),
)


now_option = click.option("--now", is_flag=True, help="Restart at once, and cut off a running turn.")
