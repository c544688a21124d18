"""The parts of a post besides its text: buttons, menus, and whom it may notify."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Style = Literal["primary", "secondary", "success", "danger"]
_PER_ROW = 5


@dataclass(frozen=True)
class Button:
    label: str
    id: str  # `PREFIX:ARGUMENT`, where PREFIX names the handler; 100 characters at most
    style: Style = "secondary"
    is_disabled: bool = False


@dataclass(frozen=True)
class Menu:
    """A choice of any number of its labels. The handler is given their positions."""

    id: str
    labels: tuple[str, ...]


Row = tuple[Button | Menu, ...]


def rows(*items: Button | Menu) -> tuple[Row, ...]:
    return tuple(items[start : start + _PER_ROW] for start in range(0, len(items), _PER_ROW))


@dataclass(frozen=True)
class Pings:
    """The mentions in a post that notify somebody. Any other mention is only shown."""

    people: Sequence[str] = ()
    roles: Sequence[str] = ()
    any_person: bool = False
    everyone: bool = False


NOBODY = Pings()
