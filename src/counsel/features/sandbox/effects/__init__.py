"""In a turn that is run again, a call that an earlier try made is not made again."""

import json
from pathlib import Path

from counsel.claude.hooks import denial
from counsel.claude.spec import MCP_PREFIX
from counsel.claude.stream import ToolFinished
from counsel.core.calls import fingerprint
from counsel.core.envelope import shorten
from counsel.core.types import Json
from counsel.features.sandbox.effects.repeats import Call, Repeats
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import PermissionAsked, PermissionGiven, TurnEnded, TurnStep
from counsel.runtime.turn import CallSite, Outcome, Turn

_LONGEST_RESULT = 8000
_INSIST = "To run it all the same, make the same call once more."
_FINISHED = f"Not run again: this call finished before your turn was cut off. {_INSIST} Its result was:\n"
_UNKNOWN = (
    "Not run again: this call had begun when your turn was cut off, so its outcome is unknown. "
    f"Check what it did. {_INSIST}"
)


class Effects:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    async def before(self, site: CallSite, event: Json) -> Json | None:
        if site.turn is None or not self._has_effects(event["tool_name"]):
            return None
        identity = fingerprint(event["tool_name"], event["tool_input"])
        if earlier := site.turn.state(Repeats).match(identity, self._earlier_calls(site.turn)):
            return denial(_UNKNOWN if earlier.result is None else _FINISHED + earlier.result)
        self._db.execute(
            "REPLACE INTO calls (call_id, turn_id, fingerprint, state) VALUES (?, ?, ?, 'begun')",
            *(event["tool_use_id"], site.turn.id, identity),
        )
        await self._db.synced()
        return None

    async def after(self, _site: CallSite, event: Json) -> None:
        response = event.get("tool_response", event.get("error", ""))
        is_detached = isinstance(response, dict) and "backgroundTaskId" in response
        goes_on = is_detached or event["tool_name"] == "Monitor" or event.get("is_interrupt")
        text = response if isinstance(response, str) else json.dumps(response, ensure_ascii=False)
        result = shorten(self._runtime.redactor.mask(text), _LONGEST_RESULT).encode(errors="replace").decode()
        sql = "UPDATE calls SET state = ?, result = ? WHERE call_id = ?"
        self._db.execute(sql, "background" if goes_on else "finished", result, event["tool_use_id"])

    def forget_if_denied(self, step: TurnStep) -> None:
        """Claude Code calls a hook after every call that has run."""
        if isinstance(step.event, ToolFinished):
            sql = "DELETE FROM calls WHERE call_id = ? AND state IN ('asking', 'begun')"
            self._db.execute(sql, step.event.id)

    def forget_turn(self, event: TurnEnded) -> None:
        if event.outcome is Outcome.DONE:
            self._db.execute("DELETE FROM calls WHERE turn_id = ?", event.turn.id)

    def set_state(self, call_id: str, state: str) -> None:
        self._db.execute("UPDATE calls SET state = ? WHERE call_id = ?", state, call_id)

    def _has_effects(self, name: str) -> bool:
        if name.startswith(MCP_PREFIX) and (own := self._runtime.tools.get(name.removeprefix(MCP_PREFIX))):
            return not own.is_repeatable
        return name in ("Bash", "Monitor") or name.startswith("mcp__")

    def _earlier_calls(self, turn: Turn) -> list[Call]:
        rows = self._db.all(
            "SELECT id, fingerprint, iif(state = 'finished', result, NULL) FROM calls"
            " WHERE turn_id IN (SELECT value FROM json_each(?)) AND state != 'asking' ORDER BY id",
            json.dumps(list(turn.earlier_tries)),
        )
        return [Call(*row) for row in rows]


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("effects", Path(__file__).with_name("migrations"))
    effects = Effects(runtime)
    runtime.plugs.claude_hook("PreToolUse").add("effects", effects.before)
    for event in ("PostToolUse", "PostToolUseFailure"):
        runtime.plugs.claude_hook(event).add("effects", effects.after)
    runtime.signals.on(PermissionAsked, lambda event: effects.set_state(event.call_id, "asking"))
    runtime.signals.on(PermissionGiven, lambda event: effects.set_state(event.call_id, "begun"))
    runtime.signals.on(TurnStep, effects.forget_if_denied)
    runtime.signals.on(TurnEnded, effects.forget_turn)
