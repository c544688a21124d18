"""Reads what a request may use from its body, and what it did use from its response as that passes."""

import json
import zlib
from contextlib import suppress

import msgspec

from counsel.core.limits import MIB
from counsel.core.spend import Demand
from counsel.core.types import Json
from counsel.proxy import bedrock

_LONGEST_PARSED = 8 * MIB  # parsing can take twenty times the text's size in memory
_LARGEST_CONTEXT, _LONGEST_OUTPUT = 1_000_000, 128_000
_FEWEST_BYTES_A_TOKEN = 2
_USUAL_BYTES_A_TOKEN = 4


class _Request(msgspec.Struct):
    """The other fields, and with them the whole history, are skipped. Of a repeated key, the last counts."""

    model: object = None
    max_tokens: object = None
    stream: object = None


_REQUESTS = msgspec.json.Decoder(_Request)


def read_request(body: bytes, encoding: str, *, by_subagent: bool) -> tuple[Demand, bool]:
    """Its demand, and whether it asks for a stream. What cannot be read is taken at the worst."""
    if encoding:
        try:
            body = zlib.decompressobj(wbits=47).decompress(body, _LONGEST_PARSED + 1)
        except zlib.error:
            return Demand("", _LARGEST_CONTEXT, _LONGEST_OUTPUT, by_subagent), False
    request = _Request()
    if len(body) <= _LONGEST_PARSED:
        with suppress(ValueError, RecursionError):
            request = _REQUESTS.decode(body)
    model, most = request.model, request.max_tokens
    demand = Demand(
        model=model[:200] if isinstance(model, str) else "",
        input_tokens=min(_LARGEST_CONTEXT, len(body) // _FEWEST_BYTES_A_TOKEN),
        output_tokens=most if isinstance(most, int) and 0 <= most <= _LARGEST_CONTEXT else _LONGEST_OUTPUT,
        by_subagent=by_subagent,
    )
    return demand, request.stream is True


class UsageReader:
    """It takes a response in pieces of any size, and keeps no more than one line of a stream."""

    def __init__(self) -> None:
        self.is_stream = False
        self.has_frames = False  # the stream is Bedrock's
        self.model = ""
        self.usage: Json = {}
        self._is_final = False
        self._written = 0  # characters of output
        self._unread = bytearray()

    def feed(self, piece: bytes) -> bool:
        """True if `usage` has changed."""
        before = self.usage
        if self.has_frames:
            self._unread += piece
            for event in bedrock.take_events(self._unread):
                self._take(_parse(event))
            return self.usage is not before
        if self.is_stream:
            *ended, piece = piece.replace(b"\r", b"\n").split(b"\n")
            for end in ended:
                line, self._unread = self._unread + end, bytearray()
                if line.startswith(b"data:"):
                    self._take(_parse(line[5:]))
        if len(self._unread) <= _LONGEST_PARSED:
            self._unread += piece
        return self.usage is not before

    def finish(self, demand: Demand) -> Json:
        """The usage to book in the end. What the response did not get to report is estimated."""
        if not self.is_stream:
            self._written = len(self._unread)
            self._take({"type": "whole", "message": _parse(self._unread)})
        guessed_input = demand.input_tokens * _FEWEST_BYTES_A_TOKEN // _USUAL_BYTES_A_TOKEN
        usage = self.usage or {"input_tokens": guessed_input}
        if self._is_final:
            return usage
        reported = usage.get("output_tokens")
        written = self._written // _USUAL_BYTES_A_TOKEN
        return usage | {"output_tokens": max(reported if isinstance(reported, int) else 0, written)}

    def _take(self, event: Json) -> None:
        match event:
            case {"type": "message_start" | "whole" as kind, "message": {"usage": dict(usage)} as message}:
                self.model = str(message.get("model") or "")[:200]
                self.usage, self._is_final = usage, kind == "whole"
            case {"type": "message_delta", "usage": dict(usage)}:
                self.usage = self.usage | {key: value for key, value in usage.items() if value is not None}
                self._is_final = True
            case {"type": "error"} if not self.usage:  # an overload can come with status 200
                self.usage, self._is_final = {"input_tokens": 0}, True
            case {"type": "content_block_delta", "delta": dict(delta)}:
                texts = (delta.get(key) for key in ("text", "partial_json", "thinking"))
                length = sum(len(text) for text in texts if isinstance(text, str))
                hidden = delta.get("estimated_tokens")  # of thinking whose text is not sent
                self._written += max(length, hidden * _USUAL_BYTES_A_TOKEN if isinstance(hidden, int) else 0)


def _parse(text: bytes | bytearray) -> Json:
    if len(text) <= _LONGEST_PARSED:
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), dict):
                return parsed
    return {}
