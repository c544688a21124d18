"""Counts a request's tokens by the rules that Anthropic documents for its prompt cache."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from counsel.core.types import Json

BYTES_PER_TOKEN = 3.3  # Claude's tokenizer is not public
_LOOK_BACK = 20  # positions, with the breakpoint's own
_LIFETIMES = {"5m": 300, "1h": 3600}
# Claude Code's first system block names its version and session. It is taken as a header, and not as prompt.
_HEADER = "x-anthropic-billing-header:"


@dataclass(frozen=True)
class _Position:
    digest: bytes  # of everything up to here
    tokens: int
    lifetime: int | None  # if it is a breakpoint


@dataclass
class PromptCache:
    now: Callable[[], float]
    minimum: int = 512  # tokens; a shorter prefix is not cached
    bills: list[tuple[str, Json]] = field(default_factory=list)  # the model and usage of each request
    _entries: dict[bytes, tuple[float, int]] = field(default_factory=dict)  # last use, and lifetime

    def bill(self, body: Json, answer: list[Json]) -> Json:
        """Read and write the cache for this request, and return its `usage`."""
        now, positions = self.now(), list(_positions(body))
        self._entries = {key: entry for key, entry in self._entries.items() if now < sum(entry)}
        marks = [at for at, found in enumerate(positions) if found.lifetime and found.tokens >= self.minimum]
        in_reach = {at for mark in marks for at in range(max(0, mark - _LOOK_BACK + 1), mark + 1)}
        hits = [positions[at] for at in in_reach if positions[at].digest in self._entries]
        read = max((hit.tokens for hit in hits), default=0)
        # An entry keeps the lifetime that was paid for, and each use renews it.
        for hit in hits:
            self._entries[hit.digest] = now, self._entries[hit.digest][1]

        up_to_long = up_to_short = read
        for mark in (positions[at] for at in marks):
            assert mark.lifetime
            self._entries.setdefault(mark.digest, (now, mark.lifetime))
            up_to_short = max(up_to_short, mark.tokens)
            if mark.lifetime == _LIFETIMES["1h"]:
                up_to_long = max(up_to_long, mark.tokens)
        usage = {
            "input_tokens": positions[-1].tokens - up_to_short,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": up_to_short - read,
            "cache_creation": {
                "ephemeral_1h_input_tokens": up_to_long - read,
                "ephemeral_5m_input_tokens": up_to_short - up_to_long,
            },
            "output_tokens": sum(round(len(_encoded(block)) / BYTES_PER_TOKEN) for block in answer),
        }
        self.bills.append((body["model"], usage))
        return usage


def _positions(body: Json) -> Iterator[_Position]:
    running, tokens = hashlib.sha256(body["model"].encode()), 0
    for place, block in _blocks(body):
        encoded = _encoded(block)
        running.update(place.encode() + encoded)
        tokens += round(len(encoded) / BYTES_PER_TOKEN)
        control = block.get("cache_control")
        yield _Position(running.digest(), tokens, _LIFETIMES[control.get("ttl", "5m")] if control else None)


def _blocks(body: Json) -> Iterator[tuple[str, Json]]:
    """In the cache's order. A deferred tool is not part of the prefix."""
    yield from (("tool", tool) for tool in body.get("tools", ()) if not tool.get("defer_loading"))
    for block in _as_blocks(body.get("system", [])):
        if not block["text"].startswith(_HEADER):
            yield "system", block
    # A change of these settings breaks the cache from the messages on.
    settings = json.dumps([body.get(key) for key in ("thinking", "output_config", "tool_choice")])
    for message in body["messages"]:
        yield from ((settings + message["role"], block) for block in _as_blocks(message["content"]))


def _as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _encoded(block: Json) -> bytes:
    if block.get("type") in ("text", "thinking"):
        return str(block[block["type"]]).encode(errors="replace")
    content = {key: value for key, value in block.items() if key != "cache_control"}
    return json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
