"""The kinds of value that config keys take."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from counsel.core.durations import format_duration, parse_duration

T = TypeVar("T")

_ID = re.compile(r"([0-9]{15,20})|<(?:@[!&]?|#)([0-9]{15,20})>")
_LINK = re.compile(r"<?https://(?:\w+\.)?discord(?:app)?\.com/(channels|users)/([0-9/]+)>?")
_SLACK_ID = re.compile(
    r"([BCDGSTUW][A-Z0-9]{8,20})|<(?:[@#]|!subteam\^)([CDGSUW][A-Z0-9]{8,20})(?:\|[^>]*)?>"
)
_SLACK_LINK = re.compile(r"<?https://(?:[\w-]+\.)*slack\.com/(?:client|archives|team)/([\w/-]+)\S*")
_TOOLS = ("Agent", "Bash", "Edit", "Glob", "Grep", "Read", "Skill", "WebFetch", "WebSearch", "Write")


class Section(BaseModel):
    """A group of keys. The docstring under each key is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def parse_id(value: object, link_part: int = 1, platform: str | None = None) -> str:
    """Read an id that is bare, or pasted as a mention or a link. `link_part` 0 takes the link's server.

    Without a platform, the form of the text tells which is meant.
    """
    text = str(value).strip()
    looks_like_slack = _SLACK_LINK.fullmatch(text) or (_SLACK_ID.fullmatch(text) and re.search("[0-9]", text))
    if platform == "slack" or (platform is None and looks_like_slack):
        return _parse_slack_id(text, is_workspace=link_part == 0)
    if looks_like_slack:
        raise ValueError("that is an id of Slack. For a team on Slack, put `platform: slack` in counsel.yaml")
    if link := _LINK.fullmatch(text):
        parts = link[2].strip("/").split("/")
        if link[1] == "channels" and len(parts) <= link_part:
            raise ValueError("that is a link to a server. Right-click the channel, and choose Copy Link")
        text = parts[link_part if link[1] == "channels" else 0]
    if found := _ID.fullmatch(text):
        return found[1] or found[2]
    if len(_ID.findall(text)) > 1 and "/" not in text:
        raise ValueError("holds several ids. Where a list is allowed, write it like [id, id]")
    raise ValueError(
        "not a Discord id, which has 17 to 20 digits. Turn on Developer Mode in Discord's settings, "
        "then right-click and choose Copy ID"
    )


def _parse_slack_id(text: str, *, is_workspace: bool) -> str:
    parts = link[1].split("/") if (link := _SLACK_LINK.fullmatch(text)) else [text]
    for found in filter(None, map(_SLACK_ID.fullmatch, parts)):
        if (id_ := found[1] or found[2]).startswith("T") == is_workspace:
            return id_
    if is_workspace:
        raise ValueError(
            "not the id of a Slack workspace, such as T01AB2CD3EF. It is in the address of Slack in a browser"
        )
    if not link and len(_SLACK_ID.findall(text)) > 1:
        raise ValueError("holds several ids. Where a list is allowed, write it like [id, id]")
    raise ValueError(
        "not a Slack id, such as U01AB2CD3EF or C01AB2CD3EF. Choose Copy member ID in a profile's menu, "
        "or Copy link in a channel's"
    )


def _platform_in(info: ValidationInfo) -> str | None:
    """Models outside the config, such as the registry's, validate with a context of their own."""
    return info.context.get("platform") if isinstance(info.context, dict) else None


def _id(value: object, info: ValidationInfo) -> str:
    return parse_id(value, platform=_platform_in(info))


def _server_id(value: object, info: ValidationInfo) -> str:
    return parse_id(value, link_part=0, platform=_platform_in(info))


def matching(pattern: str, advice: str) -> AfterValidator:
    """For text of a certain form. Pydantic's own check would show the operator the regular expression."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def between(shortest: float, longest: float = math.inf) -> AfterValidator:
    """For a duration. Pydantic's own check would name the limit in seconds, with no unit."""

    def check(seconds: float) -> float:
        if seconds < shortest:
            raise ValueError(f"must be at least {format_duration(shortest)}")
        if seconds > longest:
            raise ValueError(f"must be at most {format_duration(longest)}")
        return seconds

    return AfterValidator(check)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("give the whole path, starting with /")
    return path


def _rule(rule: str) -> str:
    if not re.fullmatch(r"[\w*.-]+(\(.*\))?", rule, re.DOTALL):
        raise ValueError("not a Claude Code rule. Write Tool or Tool(pattern), like Bash(git push *)")
    # Claude Code would take these two slips without a word, and the rule would never match.
    if re.match(r"[^(]+\([^()]*\)\s*,", rule):
        raise ValueError("holds several rules. Write them as a list, like [Bash(ls *), WebFetch]")
    name, bracket, pattern = rule.partition("(")
    name = next((tool for tool in _TOOLS if tool.lower() == name.lower()), name)
    if name[0].islower() and not name.startswith("mcp_"):
        raise ValueError(
            "not a tool's name. Claude Code's start with a capital, Counsel's with mcp__counsel__"
        )
    return name + bracket + pattern


def _size(value: object) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not found:
        raise ValueError("not a size. Write it like 512M or 4G")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def _zone(name: str) -> str:
    if (zone := _zones().get(name.lower().replace(" ", "_"))) is None:
        raise ValueError("unknown time zone. Use a name from `timedatectl list-timezones`")
    return zone


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


Id = Annotated[str, BeforeValidator(_id)]
ServerId = Annotated[str, BeforeValidator(_server_id)]
Duration = Annotated[float, BeforeValidator(lambda value: parse_duration(str(value)))]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Size = Annotated[int, BeforeValidator(_size)]
Zone = Annotated[str, AfterValidator(_zone)]
Rule = Annotated[str, AfterValidator(_rule)]
Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, or one value standing for a list of one."""
AnyCase = Annotated[T, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
