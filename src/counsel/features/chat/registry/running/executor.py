"""Runs flows, however they were started.

A run is stored before it begins, and again before and after each step. So after a crash it is known
which steps were finished, and none of them is repeated.
"""

import json
import logging
import sqlite3
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from counsel.chat.discord.adapter import Discord
from counsel.core.components import Pings
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.types import Json
from counsel.features.chat.registry import limits, program
from counsel.features.chat.registry.definitions import origins
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.program import Op
from counsel.features.chat.registry.run import Declined, Run, State
from counsel.features.chat.registry.running import steps
from counsel.features.chat.registry.storage.store import Stored
from counsel.features.chat.registry.storage.values import Scope
from counsel.runtime.turn import Outcome

TIMER = "registry_wait"

_MOST_MEMBERS_TRACKED = 10_000


class Pace:
    """Lets each member start so many runs within a time."""

    def __init__(self, limit: int, seconds: float) -> None:
        self._new_window = partial(Window, limit, seconds)
        self._windows: dict[str, Window] = {}

    def allows(self, member: str, now: float) -> bool:
        if len(self._windows) > _MOST_MEMBERS_TRACKED:
            del self._windows[next(iter(self._windows))]
        window = self._windows.pop(member) if member in self._windows else self._new_window()
        self._windows[member] = window  # the most recent comes last
        if window.is_full(now):
            return False
        window.add(now)
        return True


class Executor:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._runtime, self._db = parts, parts.runtime, parts.runtime.db
        self._left_over = [
            row[0] for row in self._db.all("SELECT id FROM registry_runs WHERE resume_at IS NULL")
        ]
        self.pace = Pace(limits.RUNS_PER_MEMBER_PER_MINUTE, 60)

    def start(self, entry: Stored, state: State, who: str, why: str) -> Run:
        """Store a run of a component, trigger or schedule. `drive` carries it out."""
        state.flow = state.flow or state.uid
        what = f"run {entry.ref} v{entry.version}"
        try:
            return self.begin(program.lay_out(entry, self._parts.store.get), state, who, what, why)
        except CounselError as error:
            self._parts.audit.add(who, what, why, f"failed: {error}")
            self._tell_owners(entry.ref, str(error))
            raise

    def launch(self, entry: Stored, state: State, who: str, why: str) -> None:
        with suppress(CounselError):  # it is on record
            self._runtime.jobs.background(self.drive(self.start(entry, state, who, why)))

    def begin(self, ops: list[Op], state: State, who: str, what: str, why: str) -> Run:
        if self._db.value("SELECT count(*) FROM registry_runs") >= limits.UNFINISHED_RUNS:
            raise CounselError(
                f"{limits.UNFINISHED_RUNS} runs are unfinished. Try again when some have ended."
            )
        state.values |= origins.of_server(self._runtime)
        with self._db.transaction():
            run = Run(self._parts, self._parts.audit.add(who, what, why, "running"), ops, state)
            stored = json.dumps(vars(state)), json.dumps([asdict(op) for op in ops])
            self._db.execute("INSERT INTO registry_runs VALUES (?, NULL, ?, ?)", run.id, *stored)
        return run

    async def drive(self, run: Run) -> None:
        """Until it ends or waits."""
        try:
            while run.state.place < len(run.program) and run.resume_at is None:
                if run.op.op == "do":
                    await self._step(run)
                else:
                    if run.op.op in ("require", "unless"):
                        await run.learn_member()
                    steps.steer(run)
        except Declined as refusal:
            await self._refuse(run, refusal)
        except CounselError as error:
            await self._fail(run, "failed", str(error))
        except sqlite3.OperationalError:
            raise
        except Exception as error:
            log("bug", "A registry step failed", logging.ERROR, trace=True)
            await self._fail(run, "failed", f"Internal error ({type(error).__name__}). See the journal.")
        else:
            if run.resume_at is None:
                self._end(run, "done")
                self._parts.values.clear(Scope.FAILING, run.state.source)

    async def resume(self, key: str, _data: Json) -> None:
        if (run := self._load(int(key))) is None or run.resume_at is None:
            return
        source = self._parts.store.get(run.state.source)
        if source is None or not source.is_enabled:
            self._end(run, f"cancelled: {run.state.source} was deleted or disabled during its wait")
            return
        run.resume_at = None
        self._save(run)
        self._runtime.jobs.background(self.drive(run))

    def recover(self) -> None:
        while self._left_over:
            if (run := self._load(self._left_over.pop(0))) and run.state.is_in_step:
                run.state.holds = []
                why = "The agent stopped during this step, which may or may not have taken effect."
                self._runtime.jobs.background(self._fail(run, "interrupted", why))
            elif run:
                self._runtime.jobs.background(self.drive(run))
        for id_, resume_at in self._db.all("SELECT id, resume_at FROM registry_runs WHERE resume_at"):
            if self._runtime.timers.due_at(TIMER, str(id_)) is None:  # it fell due while the registry was off
                self._runtime.timers.set(TIMER, str(id_), resume_at)

    async def _step(self, run: Run) -> None:
        try:
            kind, params = steps.prepare(run)
            if kind.is_local:
                with self._db.transaction():
                    steps.finish(run, kind, kind.function(run, **dict(params)) or {})
                    self._save(run)
                return
            if not (
                run.is_attended
                or run.interaction
                or Discord.of(self._runtime.chat).gateway.connected.is_set()
            ):
                self._save(run)
                await Discord.of(self._runtime.chat).gateway.connected.wait()
            run.state.is_in_step = True
            self._save(run)
            result = await steps.call_discord(run, kind, params)
        except CounselError as error:
            if not run.op.is_optional:
                raise
            steps.pass_on(run, f"failed, and is optional. {error}")
            self._save(run)
            return
        with self._db.transaction():
            steps.finish(run, kind, result)
            self._save(run)

    def _save(self, run: Run) -> None:
        run.outcome = "running" if run.resume_at is None else "waiting"
        with self._db.transaction():
            query = "UPDATE registry_runs SET resume_at = ?, state = ? WHERE id = ?"
            self._db.execute(query, run.resume_at, json.dumps(vars(run.state)), run.id)
            self._parts.audit.settle(run.id, run.outcome, run.state.log)
            if run.resume_at is not None:
                self._runtime.timers.set(TIMER, str(run.id), run.resume_at)

    def _load(self, id_: int) -> Run | None:
        if (row := self._db.one("SELECT * FROM registry_runs WHERE id = ?", id_)) is None:
            return None
        ops = [Op(**op) for op in json.loads(row["program"])]
        run = Run(self._parts, id_, ops, State(**json.loads(row["state"])))
        run.resume_at = row["resume_at"]
        return run

    def _end(self, run: Run, outcome: str) -> None:
        run.outcome = outcome
        with self._db.transaction():
            self._db.execute("DELETE FROM registry_runs WHERE id = ?", run.id)
            self._parts.audit.settle(run.id, outcome, run.state.log)
            for hold in run.state.holds if outcome is not Outcome.DONE else ():
                self._parts.values.clear(*hold)

    async def _refuse(self, run: Run, refusal: Declined) -> None:
        is_unmet = isinstance(refusal, steps.Unmet)
        fault = refusal.fault if isinstance(refusal, steps.Unmet) else str(refusal)
        self._end(run, f"refused by {run.op.ref}: {fault or 'the requirement is not met'}")
        if run.state.token or not is_unmet:  # a trigger's requirement only chooses whom it is for
            await self._tell_user(run, str(refusal))

    async def _fail(self, run: Run, how: str, why: str) -> None:
        done, step = len(run.state.log), run.op.kind or "a check"
        self._end(run, f"{how} at step {done + 1} ({step}): {why}")
        if run.is_attended:
            return
        self._tell_owners(run.state.source, f"Run {run.id} {run.outcome}")
        before = f"The {done} step(s) before it stay done." if done else "Nothing was done before it."
        await self._tell_user(
            run, f"That did not finish: it stopped at {step}. {before} The owners know (run {run.id})."
        )

    async def _tell_user(self, run: Run, text: str) -> None:
        chat_id, message_id = run.lookup("channel.id"), run.lookup("message.id")
        if run.state.token:
            with suppress(CounselError):
                await run.tell({"content": text})
        elif chat_id and run.lookup("user.id") and not run.is_attended:
            # A trigger can fire on every message, and must not answer each with a complaint.
            told = Scope.SEEN, f"told:{run.state.source}", run.require("user.id")
            if self._parts.values.get(*told) is None:
                self._parts.values.put(*told, "", 3600)
                self._runtime.delivery.notice(chat_id, text, reply_to=message_id)

    def _tell_owners(self, source: str, why: str) -> None:
        """Once, until that entry has worked again."""
        log("registry", f"{source}: {why}", logging.WARNING)
        if self._parts.values.get(Scope.FAILING, source) is None:
            self._parts.values.put(Scope.FAILING, source, "", "")
            config = self._runtime.config
            self._runtime.delivery.tell_owners(
                f"The registry's `{source}` failed. {why} See `counselctl registry audit {config.name}`.",
                pings=Pings(config.team.owners),
            )
