"""A dry run: the real checks, templates and branches, with nothing sent and nothing kept."""

from contextlib import suppress

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.run import Run
from counsel.features.chat.registry.running import steps

_STAND_IN_ID = "0" * 18


class _Undo(Exception):
    pass


async def rehearse(run: Run) -> Json:
    if user_id := run.lookup("user.id"):
        run.member = await run.server.member(user_id)
    planned: list[Json] = []
    outcome = "would finish"
    with suppress(_Undo), run.runtime.db.transaction():
        try:
            while run.state.place < len(run.program):
                if run.op.op == "do":
                    planned.append(_pretend(run))
                else:
                    steps.steer(run)
        except steps.Unmet as refusal:
            outcome = f"would be refused by {run.op.ref}: {refusal.fault or refusal}"
        except CounselError as error:
            outcome = f"would fail at {run.op.kind or 'a check'}: {error}"
        raise _Undo
    return {"dry_run": True, "outcome": outcome, "steps": planned}


def _pretend(run: Run) -> Json:
    op = run.op
    try:
        kind, params = steps.prepare(run)
    except CounselError as error:
        if not op.is_optional:
            raise
        steps.pass_on(run, "skipped")
        return {"kind": op.kind, "skipped": str(error)}
    if kind.is_local:
        result = kind.function(run, **dict(params)) or {}
    else:
        result = {key: _STAND_IN_ID if key.endswith("id") else f"(its {key})" for key in kind.gives}
    steps.finish(run, kind, result)
    destructive = {"destructive": True} if kind.deletes or op.is_confirmed else {}
    return {"kind": op.kind, "params": params.model_dump(mode="json", exclude_unset=True), **destructive}
