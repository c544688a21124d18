"""What the scripted model is asked, and the steps with which it answers."""

import html
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from counsel.core.types import Json
from counsel.testing.waiting import until

_ENVELOPE = re.compile(r'<channel (source="[^>]*)>(.*?)</channel>', re.DOTALL)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


@dataclass(frozen=True)
class Request:
    """One request from the real `claude`."""

    agent: str
    body: Json = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    @cached_property
    def system(self) -> str:
        return "\n".join(_texts(self.body.get("system", "")))

    @cached_property
    def text(self) -> str:
        """The whole conversation, tool results included."""
        return "\n".join(_texts(self.body["messages"]))

    @cached_property
    def new_blocks(self) -> list[Json]:
        """The content that follows the model's last answer."""
        blocks: list[Json] = []
        for message in self.body["messages"]:
            content = message["content"]
            content = [{"type": "text", "text": content}] if isinstance(content, str) else content
            blocks = [] if message["role"] == "assistant" else [*blocks, *content]
        return blocks

    @cached_property
    def new_text(self) -> str:
        return "\n".join(_texts(self.new_blocks))

    @property
    def envelopes(self) -> list[dict[str, str]]:
        """The new `<channel>` messages: their attributes, and `text`. Of repeats, the last."""
        found = _envelopes(self.new_text)
        return list({_identity(item): item for item in found}.values())

    @property
    def chat_id(self) -> str:
        """Of the latest `<channel>` message."""
        return _envelopes(self.text)[-1]["chat_id"]

    @property
    def results(self) -> list[str]:
        """The new tool results."""
        return ["\n".join(_texts(block)) for block in self.new_blocks if block["type"] == "tool_result"]

    @property
    def tools(self) -> list[str]:
        """Those that are loaded."""
        return [tool["name"] for tool in self.body.get("tools", ()) if not tool.get("defer_loading")]

    @property
    def is_compaction(self) -> bool:
        return "create a detailed summary of" in self.new_text


def _identity(envelope: dict[str, str]) -> tuple[str | None, ...]:
    """What a message and its redelivery have in common. Two tasks can end with the same words."""
    if message_id := envelope.get("message_id"):
        return (message_id,)
    return envelope["text"], envelope.get("task_chat_id")


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for item in content:
            yield from _texts(item)
    elif isinstance(content, dict):
        yield from _texts(content.get("text") or content.get("thinking") or content.get("content"))


def _envelopes(text: str) -> list[dict[str, str]]:
    return [
        {**{key: html.unescape(value) for key, value in _ATTRIBUTE.findall(attributes)}, "text": body}
        for attributes, body in _ENVELOPE.findall(text)
    ]


@dataclass(frozen=True)
class Step:
    """One answer of the model. `a + b` gives both in one."""

    blocks: tuple[Json, ...] = ()
    input_tokens: int = 1000
    output_tokens: int = 100
    status: int = 200
    error: Json = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    hangs: bool = False
    stop_reason: str | None = None  # such as `refusal` or `max_tokens`

    def __add__(self, other: "Step") -> "Step":
        return replace(self, blocks=self.blocks + other.blocks)

    def using(self, input_tokens: int, output_tokens: int = 100) -> "Step":
        return replace(self, input_tokens=input_tokens, output_tokens=output_tokens)


class Gate:
    """Keeps the model thinking until `open()`, and then goes on with `step`."""

    def __init__(self, step: "Line | None" = None) -> None:
        self.step: Line = step or echo
        self.is_reached, self.is_open = threading.Event(), threading.Event()

    def wait(self) -> None:
        until(self.is_reached.is_set, "the model to reach the gate")

    def open(self) -> None:
        self.is_open.set()


Line = Step | Gate | Callable[[Request], "Line"]
"""A line of a script: a step, or a function that chooses one."""


def say(text: str) -> Step:
    """Plain text, which alone ends the turn."""
    return Step(({"type": "text", "text": text},))


def use(tool: str, /, **arguments: Any) -> Step:
    """Call a tool. Claude Code's own are capitalised, like `Bash`; Counsel's go by their bare names."""
    name = tool if tool[0].isupper() or tool.startswith("mcp__") else f"mcp__counsel__{tool}"
    return Step(({"type": "tool_use", "name": name, "input": arguments},))


def reply(text: str, **arguments: Any) -> Callable[[Request], Step]:
    """Call `reply` for the chat of the latest message."""
    return lambda request: use("reply", chat_id=request.chat_id, text=text, **arguments)


def fail(status: int, kind: str, message: str = "scripted", headers: Mapping[str, str] | None = None) -> Step:
    return Step(status=status, error={"type": kind, "message": message}, headers=headers or {})


def refuse() -> Step:
    """The API's safeguards stop the response."""
    return Step(stop_reason="refusal")


def hang() -> Step:
    """The stream opens, and then nothing comes."""
    return Step(hangs=True)


def echo(request: Request) -> Step:
    """The default: reply `echo: TEXT` to each new message, and then end the turn."""
    replies = [
        use("reply", chat_id=item["chat_id"], text=f"echo: {item['text']}") for item in request.envelopes
    ]
    return sum(replies, Step()) if replies else say("Done.")
