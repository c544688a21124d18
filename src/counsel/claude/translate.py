"""The Agent SDK's messages, as our events."""

import uuid
from collections.abc import Iterator

import claude_agent_sdk as sdk

from counsel.claude import stream
from counsel.core import clock
from counsel.core.faults import Fault, Kind, classify
from counsel.core.types import Json


class Translator:
    def __init__(self) -> None:
        self._error: str | None = None  # named by an assistant message, ahead of the result
        self._last_message: str | None = None
        self._resets_at: float | None = None
        self._request: stream.Usage | None = None
        self._update = ""  # the text of the latest block, if that was a thinking block

    def translate(self, message: sdk.Message) -> Iterator[stream.Event]:
        match message:
            case sdk.StreamEvent():
                yield self._stream(message.event)
                stop_reason = (message.event.get("delta") or {}).get("stop_reason")
                if stop_reason in ("end_turn", "max_tokens") and message.parent_tool_use_id is None:
                    yield stream.StoppedWriting()
            case sdk.AssistantMessage():
                yield from self._assistant(message)
            case sdk.UserMessage():
                yield from _user(message)
            case sdk.ResultMessage():
                yield self._result(message)
            case sdk.RateLimitEvent(rate_limit_info=info):
                self._resets_at = info.resets_at if info.status == "rejected" else None
            case sdk.SystemMessage():
                yield _system(message.subtype, message.data)

    def _stream(self, event: Json) -> stream.Event:
        if event.get("type") == "message_start":
            started = event["message"]
            # A server that only resembles Anthropic's may leave the id out, and Claude Code bears that.
            request_id = started.get("id") or str(uuid.uuid4())
            self._request = stream.Usage(request_id, started["model"], started.get("usage") or {})
            return self._request
        if event.get("type") == "message_delta" and (request := self._request):
            counted = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
            return stream.Usage(request.request_id, request.model, request.tokens | counted)
        return stream.Streaming()

    def _assistant(self, message: sdk.AssistantMessage) -> Iterator[stream.Event]:
        by_subagent = message.parent_tool_use_id is not None
        if not by_subagent:
            self._error = message.error
            self._last_message = message.uuid
        if message.error:
            return
        streamed = self._request and self._request.request_id == message.message_id
        if message.message_id and message.usage and not streamed:
            yield stream.Usage(message.message_id, message.model, message.usage)
        for block in message.content:
            if not by_subagent:
                yield from self._words(block)
            if isinstance(block, sdk.ToolUseBlock):
                yield stream.ToolUsed(block.id, block.name, block.input, message.parent_tool_use_id)

    def _words(self, block: sdk.ContentBlock) -> Iterator[stream.Said]:
        """Claude's words ahead of a tool call come as a thinking block. Another model's unsigned one is its
        reasoning, which is not for people.
        """
        update, self._update = self._update, ""
        if isinstance(block, sdk.TextBlock):
            yield stream.Said(block.text)
        elif isinstance(block, sdk.ThinkingBlock) and block.signature:
            self._update = f"{update}\n\n{block.thinking}".strip()
        elif isinstance(block, sdk.ToolUseBlock) and update:
            yield stream.Said(update)

    def _result(self, message: sdk.ResultMessage) -> stream.Result:
        interrupted = (message.terminal_reason or "").startswith("aborted")
        text, fault = message.result or "", None
        if message.is_error and not interrupted:
            detail = text or "; ".join(message.errors or [message.subtype])
            from_api = self._error or message.api_error_status
            kind = classify(self._error, message.api_error_status, detail) if from_api else Kind.CRASH
            kind = Kind.DECLINED if message.stop_reason == "refusal" else kind
            fault = Fault(kind, detail, self._resets_at if kind is Kind.RATE_LIMIT else None)
        self._error, self._update = None, ""
        return stream.Result(
            consumed=tuple(message.user_message_uuids or ()),
            text="" if message.is_error else text,
            fault=fault,
            total_usd=message.total_cost_usd or 0.0,
            interrupted=interrupted,
            last_message=self._last_message,
            self_started=message.origin is not None and message.origin["kind"] != "human",
        )


def _user(message: sdk.UserMessage) -> Iterator[stream.Event]:
    blocks = message.content if isinstance(message.content, list) else []
    results = [block for block in blocks if isinstance(block, sdk.ToolResultBlock)]
    for result in results:
        content = result.content or ""
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        yield stream.ToolFinished(result.tool_use_id, bool(result.is_error), text, message.parent_tool_use_id)
    if message.uuid and not results:
        yield stream.Consumed(message.uuid)


def _system(subtype: str, data: Json) -> stream.Event:
    match subtype:
        case "init":
            return stream.Began(data["session_id"], data)
        case "background_tasks_changed":
            return stream.TasksChanged(frozenset(task["task_id"] for task in data["tasks"]))
        case "task_started":
            return stream.TaskStarted(data["task_id"], data.get("tool_use_id"))
        case "api_retry":
            status, delay = data.get("error_status"), data.get("retry_delay_ms", 0) / 1000
            kind = classify(data.get("error"), status)
            resets_at = (data.get("usage_limit") or {}).get("resets_at")
            if resets_at is None and kind is Kind.RATE_LIMIT and delay > 10:
                resets_at = clock.now() + delay
            fault = Fault(kind, f"{data.get('error')} (HTTP {status or 'no answer'})", resets_at)
            return stream.Retrying(fault, data.get("attempt", 1), delay)
    return stream.Other(subtype, data)
