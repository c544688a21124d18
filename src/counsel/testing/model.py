"""A Messages API on loopback that answers from a script. Each agent has its own address and script."""

import asyncio
import json
import secrets
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from aiohttp import web

from counsel.core.limits import MIB
from counsel.core.types import Json
from counsel.testing.prompt_cache import PromptCache
from counsel.testing.script import Gate, Line, Request, Step, echo, fail, say
from counsel.testing.serving import LoopbackServer, cut_connection
from counsel.testing.waiting import until

_LARGEST_REQUEST = 32 * MIB
_LARGEST_IMAGE = 5 * MIB


@dataclass
class Script:
    """One agent's lines are used up in order. After them, `default` answers."""

    lines: deque[Line] = field(default_factory=deque)
    default: Line = echo
    summary: Line = field(default_factory=lambda: say("<summary>Earlier talk.</summary>"))  # for a compaction
    account_fault: Step | None = None  # a `fail(…)` for counting tokens, which is how `doctor` tries a key
    requests: list[Request] = field(default_factory=list)
    keep: int = 1000  # requests; each holds the whole conversation
    count: int = 0
    cache: PromptCache | None = None  # with one, usage follows from each request's size and breakpoints

    def will(self, *lines: Line) -> None:
        self.lines.extend(lines)

    def wait_for(self, text: str) -> Request:
        """The first request that newly brings this text."""
        return until(
            lambda: next((r for r in self.requests if text in r.new_text), None), f"a request with {text!r}"
        )

    def next_line(self, request: Request) -> Line:
        line = self.summary if request.is_compaction else self.lines.popleft() if self.lines else self.default
        self.requests = [*self.requests, request][-self.keep :]
        self.count += 1
        return line


class ScriptedModel:
    def __init__(self, port: int = 0) -> None:
        self._scripts: dict[str, Script] = {}
        self.is_down = False
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.router.add_post("/{agent}/v1/messages", self._messages)
        app.router.add_post("/{agent}/v1/messages/count_tokens", self._count_tokens)
        self._server = LoopbackServer(app, port)

    def __getitem__(self, agent: str) -> Script:
        return self._scripts.setdefault(agent, Script())

    def url(self, agent: str) -> str:
        """For that agent's ANTHROPIC_BASE_URL."""
        return f"http://127.0.0.1:{self._server.port}/{agent}"

    def close(self) -> None:
        self._server.close()

    async def _count_tokens(self, http: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(http)
        if fault := self[http.match_info["agent"]].account_fault:
            return web.json_response({"type": "error", "error": fault.error}, status=fault.status)
        return web.json_response({"input_tokens": len(await http.read()) // 4})

    async def _messages(self, http: web.Request) -> web.StreamResponse:
        if self.is_down:
            return cut_connection(http)
        request = Request(http.match_info["agent"], await http.json(), http.headers)
        # Without tools it is one of Claude Code's side requests, such as for a title.
        line = _refusal(request) or (self[request.agent].next_line(request) if request.tools else say("ok"))
        while not isinstance(line, Step):
            line = await _pass(line) if isinstance(line, Gate) else line(request)
        if line.status != 200:
            return web.json_response(
                {"type": "error", "error": line.error}, status=line.status, headers=line.headers
            )
        message = _message(request, line)
        if cache := self[request.agent].cache:
            message["usage"] = cache.bill(request.body, message["content"])
        if not request.body.get("stream"):
            await _hang_if(line.hangs)
            return web.json_response(message, headers=line.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **line.headers})
        await response.prepare(http)
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message)]
        await response.write("".join(frames[:1] if line.hangs else frames).encode())
        await _hang_if(line.hangs)
        return response


async def _pass(gate: Gate) -> Line:
    gate.is_reached.set()
    while not gate.is_open.is_set():
        await asyncio.sleep(0.01)
    return gate.step


async def _hang_if(hangs: bool) -> None:
    if hangs:
        await asyncio.Event().wait()


def _refusal(request: Request) -> Step | None:
    if not ("x-api-key" in request.headers or "authorization" in request.headers):
        return fail(401, "authentication_error", "x-api-key header is required")
    for block in request.new_blocks:
        if block["type"] == "text" and not block["text"]:
            return fail(400, "invalid_request_error", "text content blocks must be non-empty")
        if block["type"] == "image" and len(block["source"]["data"]) > _LARGEST_IMAGE:
            return fail(400, "invalid_request_error", "image exceeds 5 MB maximum")
    return None


def _message(request: Request, step: Step) -> Json:
    uses = [block["type"] == "tool_use" for block in step.blocks]
    ids = [{"id": f"toolu_{secrets.token_hex(10)}"} if is_use else {} for is_use in uses]
    content = [block | id_ for block, id_ in zip(step.blocks, ids, strict=True)]
    if content and (request.body.get("thinking") or {}).get("display") == "updates":
        content = _with_thinking(content)
    return {
        "id": f"msg_{secrets.token_hex(10)}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": step.stop_reason or ("tool_use" if any(uses) else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": step.input_tokens, "output_tokens": step.output_tokens},
    }


def _with_thinking(content: list[Json]) -> list[Json]:
    """The reasoning comes first, with its text left out. Words ahead of a tool call are thinking too."""

    def thinking(text: str) -> Json:
        return {"type": "thinking", "thinking": text, "signature": secrets.token_hex(4)}

    last_use = max((index for index, block in enumerate(content) if block["type"] == "tool_use"), default=0)
    early = [thinking(block["text"]) if block["type"] == "text" else block for block in content[:last_use]]
    return [thinking(""), *early, *content[last_use:]]


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """How it starts, and its deltas."""
    match block["type"]:
        case "text":
            return block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        case "thinking":
            words = [{"type": "thinking_delta", "thinking": block["thinking"]}] if block["thinking"] else []
            signature = {"type": "signature_delta", "signature": block["signature"]}
            return block | {"thinking": "", "signature": ""}, [*words, signature]
    return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]


def _events(message: Json) -> Iterator[Json]:
    opening: Json = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        start, deltas = _streamed(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    # Only the first event says how long the cache's writes last.
    totals = {kind: count for kind, count in message["usage"].items() if kind != "cache_creation"}
    yield {"type": "message_delta", "delta": closing, "usage": totals}
    yield {"type": "message_stop"}
