"""What an operator's own tool files import. Every Counsel process loads this, so it imports little."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from counsel.core.errors import CounselError

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__counsel_tool__"


class ToolError(CounselError):
    """Raise it to fail a call. The model gets its text as it is."""


class Context(Protocol):
    """A tool gets one by having a parameter of this type, which the model does not see."""

    @property
    def agent(self) -> str:
        """The agent's name."""

    @property
    def chat_id(self) -> str:
        """The chat of the turn that calls, or else the agent's home channel."""

    @property
    def user_id(self) -> str | None:
        """Who wrote the turn's latest message. None for a schedule or `counselctl`."""

    @property
    def user(self) -> str | None:
        """That writer's name, which anybody can choose. Decide by `user_id`."""

    @property
    def is_owner(self) -> bool:
        """Whether that writer is one of the team's owners."""

    @property
    def is_operator(self) -> bool:
        """Whether the call came through `counselctl`."""

    def secret(self, name: str) -> str:
        """A secret from `credentials/`. Raises ToolError if there is none of that name."""

    def post(
        self, text: str, *, chat_id: str | None = None, files: Mapping[str, bytes] | None = None
    ) -> None:
        """Post as the agent, by default in `chat_id`. It returns once the post is stored; do not await it."""


class Options(NamedTuple):
    timeout: float
    always_load: bool


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, timeout: float = 60, always_load: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, timeout: float = 60, always_load: bool = False
) -> F | Callable[[F], F]:
    """Make a plain or async function a tool. It stays an ordinary function.

    timeout: the seconds after which a call fails.
    always_load: describe it in every request, and not only once the model searches for it.
    """
    if not (function is None or callable(function)):
        raise TypeError("@tool takes only timeout= and always_load=; the tool is named after its function")
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise ValueError("timeout must be a number of seconds above 0")

    def mark(function: F) -> F:
        setattr(function, _MARK, Options(timeout, always_load))
        return function

    return mark if function is None else mark(function)


def options_of(value: object) -> Options | None:
    """None unless `value` is a tool."""
    found = getattr(value, _MARK, None) if callable(value) else None
    return found if isinstance(found, Options) else None
