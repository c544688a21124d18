"""The kinds of value that config keys take."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from counsel.core.durations import parse_duration

T = TypeVar("T")

_ID = re.compile(r"([0-9]{15,20})|<(?:@[!&]?|#)([0-9]{15,20})>")
_LINK = re.compile(r"<?https://(?:\w+\.)?discord(?:app)?\.com/(?:channels|users)/([0-9/]+)>?")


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


def parse_id(value: object, link_part: int = 1) -> str:
    """An id that is bare, or pasted as a mention or a link. A link has server, channel and message."""
    text = str(value).strip()
    if link := _LINK.fullmatch(text):
        parts = link[1].strip("/").split("/")
        text = parts[min(link_part, len(parts) - 1)]
    if found := _ID.fullmatch(text):
        return found[1] or found[2]
    raise ValueError(
        "not a Discord id, which has 17 to 20 digits. Turn on Developer Mode in Discord's settings, "
        "then right-click and choose Copy ID"
    )


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("give the whole path, starting with /")
    return path


def _rule(rule: str) -> str:
    if not re.fullmatch(r"[\w*.-]+(\(.*\))?", rule, re.DOTALL):
        raise ValueError("not a Claude Code rule. Write Tool or Tool(pattern), like Bash(git push *)")
    return rule


def _zone(name: str) -> str:
    if (zone := _zones().get(name.lower().replace(" ", "_"))) is None:
        raise ValueError("unknown time zone. Use a name from `timedatectl list-timezones`")
    return zone


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


Id = Annotated[str, BeforeValidator(lambda value: parse_id(value))]
ServerId = Annotated[str, BeforeValidator(lambda value: parse_id(value, link_part=0))]
Duration = Annotated[float, BeforeValidator(lambda value: parse_duration(str(value)))]
AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Zone = Annotated[str, AfterValidator(_zone)]
Rule = Annotated[str, AfterValidator(_rule)]
Many = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
"""A list, or one value standing for a list of one."""
AnyCase = Annotated[T, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
