"""Carries out one operation of a run. Every change to the server passes `_guard` here, whoever asked."""

from typing import Any

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from counsel.core.durations import format_duration
from counsel.core.errors import CounselError, Unavailable
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import origins, requirements, templates
from counsel.features.chat.registry.definitions.fields import Mode
from counsel.features.chat.registry.kinds import KINDS, Kind
from counsel.features.chat.registry.run import Declined, Run
from counsel.features.chat.registry.server import Server, label
from counsel.features.chat.registry.storage import snapshots
from counsel.features.chat.registry.storage.values import Scope

_RETRY_SECONDS = 40  # well within the time for which Discord remembers a nonce
_NOT_ALLOWED = "You cannot use this."


class Unmet(Declined):
    def __init__(self, text: str, fault: str = "") -> None:
        super().__init__(text)
        self.fault = fault


def steer(run: Run) -> None:
    """Any operation but `do`. It never waits, so a check and the counter step after it are atomic."""
    op, state = run.op, run.state
    target = op.to if op.op == "skip" else state.place + 1
    if op.op == "enter":
        args = templates.render_all(op.params, run.lookup)
        state.args.append({name: value[: limits.VALUE_LENGTH] for name, value in args.items()})
    elif op.op == "leave":
        state.args.pop()
    elif op.op in ("require", "unless") and not _is_met(run):
        target = op.to
    state.place = target


def _is_met(run: Run) -> bool:
    op, verdict = run.op, requirements.judge(run.op.params, run.facts())
    if op.op == "unless" and verdict.fault:
        raise CounselError(f"A condition cannot be judged. {verdict.fault}")
    if op.op == "require" and not verdict.is_met:
        usual = f"Try again in {format_duration(max(1, verdict.wait))}." if verdict.wait else _NOT_ALLOWED
        raise Unmet(templates.render(op.refusal, lambda name: run.lookup(name) or "") or usual, verdict.fault)
    for name, seconds in verdict.cooldowns:
        run.parts.values.put(Scope.COOLDOWN, run.cooldown_owner, name, "", seconds)
        run.state.holds.append((Scope.COOLDOWN, run.cooldown_owner, name))
    return verdict.is_met


def prepare(run: Run) -> tuple[Kind, Any]:
    op = run.op
    if (kind := KINDS.get(op.kind)) is None:
        raise CounselError(f"There is no kind {op.kind}.")
    if op.is_literal:
        return kind, kind.parse(op.params, Mode.LITERAL)
    filled = templates.render_all(kind.implied | op.params, run.lookup, kind.quote)
    return kind, kind.parse(filled, Mode.RUNNING)


async def call_discord(run: Run, kind: Kind, params: Any) -> Json:
    run.server = Server(run.runtime, f"Counsel registry: {run.state.source}, run {run.id}")
    await _patiently(_guard, run, kind, params)
    snapshot = await _patiently(_snapshot, run, kind, params)
    if kind.is_repeatable:
        result = await _patiently(kind.function, run, **dict(params))
    else:
        result = await kind.function(run, **dict(params))
    if snapshot and kind.makes:
        run.parts.snapshots.note_made(snapshot, result["id"])
    return {**(result or {}), **({"snapshot_id": snapshot} if snapshot else {})}


def finish(run: Run, kind: Kind, result: Json) -> None:
    op, state = run.op, run.state
    given = {key: result[key] for key in kind.gives}
    roots = [op.name] if op.name else []
    if kind.makes == "structure" or (kind.makes and not state.has_made_structure):
        roots.append("created")
    for root in roots:
        state.values = {
            name: value for name, value in state.values.items() if not name.startswith(f"{root}.")
        }
        state.values |= origins.under(root, given)
    if kind.makes == "message":
        state.posted.append(result["id"])
    if kind.makes == "structure":
        state.made.append(result["id"])
        state.has_made_structure = True
        if state.flow:
            run.parts.values.put(Scope.MADE, result["id"], "", state.flow)
    run.result, state.holds = result, []
    noted = ", ".join(
        f"{key} {result[key]}" for key in ("id", "value", "change", "snapshot_id") if key in result
    )
    pass_on(run, f"done ({noted})" if noted else "done")


def pass_on(run: Run, outcome: str) -> None:
    run.state.log.append(f"{run.op.kind}: {outcome}")
    run.state.place += 1
    run.state.is_in_step = False


async def _guard(run: Run, kind: Kind, params: Any) -> None:
    op = run.op
    for danger in await kind.dangers(run.server, params):
        is_made = run.has_made(danger.target, is_message=kind.target == "message_id")
        if is_made or (op.is_confirmed and not (op.is_own and danger.target)):
            continue
        if op.is_literal:
            raise CounselError(
                f"This {danger.text}, so it needs an owner. Call plan with the same kind and params."
            )
        foreign = ", which this flow did not make" if danger.target else ""
        raise CounselError(
            f"This {danger.text}{foreign}. No owner has confirmed that. "
            "To ask one, save the step with the id written out, and without `own`."
        )


async def _snapshot(run: Run, kind: Kind, params: Any) -> int | None:
    if kind.makes == "structure":
        return run.parts.snapshots.add(f"{kind.name} of {params.name}")
    if kind.target is None:
        return None
    thing = await run.server.target(kind.target, params)
    if kind.target == "message_id":
        return None
    things = await snapshots.touched(run.server, thing, deleting=kind.deletes)
    return run.parts.snapshots.add(f"{kind.name} of {label(thing)}", things)


async def _patiently(function: Any, run: Run, /, *args: Any, **params: Any) -> Any:
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Unavailable),
        wait=wait_exponential(0.25, max=8),
        stop=stop_after_delay(0 if run.is_attended else _RETRY_SECONDS),
        reraise=True,
    )
    return await retrying(function, run, *args, **params)
