"""An agent's own schedules, and the wakes that they cause."""

import json
import sqlite3
from dataclasses import replace

from pydantic import ValidationError

from counsel.config.problems import suggest
from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.audiences import Audience, may_read
from counsel.core.envelope import tag
from counsel.core.errors import CounselError
from counsel.core.limits import KEEP_RECORDS
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.types import Json, Wake
from counsel.features.triggers.schedules import conditions, failures
from counsel.features.triggers.schedules.after_restore import AfterRestore
from counsel.features.triggers.schedules.fresh_sessions import FreshSessions
from counsel.features.triggers.schedules.records import Schedule
from counsel.features.triggers.schedules.timetable import Timetable
from counsel.features.triggers.schedules.timing import Timing
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, SortingRecords, TurnEnded
from counsel.store.inbox import State

TIMER = "schedule"
CHECK_TIMER = "schedule-if"
LATE_TIMER = "schedule-after-restore"
MOST_SCHEDULES = 100

_HELD_CHECK_WAITS = 30.0
_BUSY_ELSEWHERE = (HoldKind.NO_PLACE, HoldKind.TAKEOVER)  # holds that need not keep a command from running


class Schedules:
    def __init__(self, runtime: Runtime, fresh: FreshSessions) -> None:
        self._runtime = runtime
        self._fresh = fresh
        self._db = runtime.db
        self.timetable = Timetable(runtime, TIMER)
        self.after_restore = AfterRestore(runtime)

    def rows(self) -> list[sqlite3.Row]:
        return self._db.all("SELECT * FROM schedules ORDER BY key, id")

    def listing(self) -> list[Schedule]:
        """Of every audience."""
        return list(map(self.describe, self.rows()))

    def find(self, key: str, among: list[sqlite3.Row] | None = None) -> sqlite3.Row:
        """By its id, or by a key that only one has."""
        rows = self.rows() if among is None else among
        found = [row for row in rows if row["id"] == key] or [row for row in rows if row["key"] == key]
        if not found:
            hint = suggest(key, [row["key"] for row in rows]) if rows else "There are none."
            raise CounselError(f"No schedule has the key {key[:64]}. {hint}")
        if found[1:]:
            ids = ", ".join(f"{row['id']} (in the chat {row['chat_id']})" for row in found)
            raise CounselError(f"Several chats have a schedule {key}. Give its id: {ids}.")
        return found[0]

    def cancel(self, row: sqlite3.Row) -> str:
        with self._db.transaction():
            self._delete(row["id"])
            if row["last_wake"] and (entry := self._runtime.inbox.get(row["last_wake"])):
                self._runtime.inbox.drop([entry], "its schedule was cancelled")
        return f"Cancelled {row['key']}."

    def run_now(self, row: sqlite3.Row) -> str:
        """One more run, with its `if`, as though it had fallen due. Its later times stay as they are."""
        if self._is_under_way(row):
            raise CounselError(f"A run of {row['key']} is waiting or running already.")
        with self._db.transaction():
            self._begin_run(row, clock.now())
        return f"Queued a run of {row['key']}."

    def refresh(self, _event: object = None) -> None:
        for row in self.rows():
            if self._runtime.timers.due_at(TIMER, row["id"]) is not None:
                self.timetable.refresh(row["id"], _timing_in(row))

    def sort(self, event: SortingRecords) -> None:
        for row in self._db.all("SELECT * FROM schedules WHERE audience = ''"):
            event.chat_ids.add(row["chat_id"])
            if event.are_known:
                session = self._runtime.sessions.for_chat(row["chat_id"])
                sql = "UPDATE schedules SET conversation = ?, audience = ? WHERE id = ?"
                self._db.execute(sql, session.key, session.audience.key, row["id"])

    async def fall_due(self, schedule_id: str, _data: Json) -> None:
        if (row := self._get(schedule_id)) is None:
            return
        stored = Asker.parse(row["asker"])
        if (asker := await self._runtime.people.refreshed(stored)) != stored:  # their roles may have changed
            self._db.execute("UPDATE schedules SET asker = ? WHERE id = ?", asker.dump(), schedule_id)
        if (row := self._get(schedule_id)) is None:
            return
        timing = _timing_in(row)
        with self._db.transaction():
            due = self.timetable.advance(schedule_id, timing)
            if due is None or self._is_under_way(row):
                return  # a queue that is held must not fill up with copies
            if not timing.should_run(due, clock.now()):
                self._note_run(schedule_id, due, "skipped: the agent was down")
            elif self.after_restore.may_have_run(due):
                self._hold_back(row, due)
            else:
                self._begin_run(row, due)
            self._forget_finished()

    async def look_for_a_restore(self) -> None:
        """A run that was under way in the backup may have finished on the old host too."""
        runtime = self._runtime
        with self._db.transaction():
            for row in self.rows() if self.after_restore.notice_restore() else ():
                if self._is_under_way(row):
                    runtime.timers.cancel(CHECK_TIMER, row["id"])
                    entries = filter(None, [runtime.inbox.get(row["last_wake"] or "")])
                    runtime.inbox.settle(entries, State.DROPPED, "it was restored from a backup")
                    self._hold_back(row, row["last_at"])

    async def run_late(self, schedule_id: str, _data: Json) -> None:
        with self._db.transaction():
            self._runtime.timers.cancel(LATE_TIMER, schedule_id)
            if (row := self._get(schedule_id)) and not self._is_under_way(row):
                self._begin_run(row, clock.now())

    def _hold_back(self, row: sqlite3.Row, due: float) -> None:
        home = self._runtime.audiences.of(self._runtime.config.agent.home_channel)
        label = f"`{row['key']}`" if may_read(home, audience_of(row)) else "a private chat's job"
        self.after_restore.hold(LATE_TIMER, row["id"], due, label)
        self._note_run(row["id"], due, "not run: it fell due after a backup, and the owners were asked")

    async def check(self, schedule_id: str, data: Json) -> None:
        """Run a schedule's `if`. As a timer of its own, it is run again if the launcher dies meanwhile."""
        runtime, due = self._runtime, data["due"]
        if (row := self._get(schedule_id)) is None:
            return
        wake = self._wake(row, due)
        if (seated := runtime.sessions.seat(wake)) is None:
            self._submit(row, wake, due)  # which drops it, and says why
            return
        if hold := runtime.wakes.admit(seated, but=_BUSY_ELSEWHERE):
            again = min(hold.until or float("inf"), clock.now() + _HELD_CHECK_WAITS)
            runtime.timers.set(CHECK_TIMER, schedule_id, max(again, clock.now() + 1), data)
            return
        timer, session = (
            runtime.timers.due_at(CHECK_TIMER, schedule_id),
            runtime.sessions.get(seated.conversation),
        )
        assert session
        verdict = await conditions.run(
            runtime, session, row["condition"], is_approved=row["is_approved"], asker=wake.asker
        )
        if runtime.timers.due_at(CHECK_TIMER, schedule_id) != timer:  # it was cancelled or replaced meanwhile
            return
        with self._db.transaction():
            runtime.timers.cancel(CHECK_TIMER, schedule_id)
            if verdict.fault:
                self._note_run(schedule_id, due, f"failed: its `if` {verdict.fault}")
                advice = "Only exit 1, with nothing on stderr, means that there is nothing to do."
                failures.tell(runtime, seated, f"Its `if` command {verdict.fault}. {advice}")
            elif verdict.is_met:
                about = {"of": "the schedule's `if` command", "untrusted": "true"}
                output = tag("counsel-output", verdict.output, about)
                self._submit(row, replace(wake, background=output, origin=session.audience.key), due)
            else:
                self._note_run(schedule_id, due, "nothing to do")
                failures.forget(runtime, schedule_id)

    def record(self, event: EntryChanged) -> None:
        entry = event.entry
        if entry.wake.source is Source.SCHEDULE and entry.state is not State.CLAIMED:
            self._note_outcome(entry.wake, ": ".join(filter(None, (entry.state, entry.reason))))

    def record_failure(self, event: TurnEnded) -> None:
        for wake in event.turn.wakes if event.fault else ():
            entry = self._runtime.inbox.get(wake.key)
            if event.fault and entry and entry.state is State.WAITING:
                self._note_outcome(wake, f"failed: {event.fault.kind}; it will be tried again")

    def describe(self, row: sqlite3.Row) -> Schedule:
        timing = _timing_in(row)
        return {
            "key": row["key"],
            "id": row["id"],
            "when": str(timing),
            "next": self.timetable.preview(row["id"], timing),
            "missed": timing.missed,
            "prompt": row["prompt"],
            "chat_id": row["chat_id"],
            "audience": audience_of(row).key,
            "last_at": row["last_at"],
            "last_outcome": row["last_outcome"],
            "if": row["condition"],
            "session": row["session"],
            "model": row["model"],
        }

    def _get(self, schedule_id: str) -> sqlite3.Row | None:
        return self._db.one("SELECT * FROM schedules WHERE id = ?", schedule_id)

    def _is_under_way(self, row: sqlite3.Row) -> bool:
        earlier = self._runtime.inbox.get(row["last_wake"] or "")
        is_checking = self._runtime.timers.due_at(CHECK_TIMER, row["id"]) is not None
        return is_checking or bool(earlier and earlier.state in (State.WAITING, State.CLAIMED))

    def _begin_run(self, row: sqlite3.Row, due: float) -> None:
        if row["condition"]:
            self._note_run(row["id"], due, "waiting for its `if`")
            self._runtime.timers.set(CHECK_TIMER, row["id"], clock.now(), {"due": due})
        else:
            self._submit(row, self._wake(row, due), due)

    def _submit(self, row: sqlite3.Row, wake: Wake, due: float) -> None:
        if row["session"] == "fresh":
            self._fresh.forget(row["id"])
        self._note_run(row["id"], due, "waiting", wake.key)
        self._runtime.submit(wake, "a schedule fell due")

    def _note_run(self, schedule_id: str, due: float, outcome: str, wake_key: str | None = None) -> None:
        sql = "UPDATE schedules SET last_wake = ?, last_at = ?, last_outcome = ? WHERE id = ?"
        self._db.execute(sql, wake_key, due, outcome, schedule_id)

    def _note_outcome(self, wake: Wake, outcome: str) -> None:
        self._db.execute("UPDATE schedules SET last_outcome = ? WHERE last_wake = ?", outcome, wake.key)

    def _delete(self, schedule_id: str) -> None:
        self._db.execute("DELETE FROM schedules WHERE id = ?", schedule_id)
        self.timetable.stop(schedule_id)
        self._runtime.timers.cancel(CHECK_TIMER, schedule_id)
        self._fresh.forget(schedule_id)

    def _forget_finished(self) -> None:
        finished = [found for found in self.listing() if not found["next"]]
        finished.sort(key=lambda found: -(found["last_at"] or 0))
        for place, found in enumerate(finished[1:], 1):
            if place >= MOST_SCHEDULES or (found["last_at"] or 0) < clock.now() - KEEP_RECORDS:
                self._delete(found["id"])

    def _wake(self, row: sqlite3.Row, due: float) -> Wake:
        meta = {
            "source": "schedule",
            "schedule": row["key"],
            "due": _timing_in(row).preview(due, self._runtime.config.zone)[0],
            "note": "You scheduled this. Your last text is posted, unless it is NO_REPLY or you have posted.",
        }
        conversation = ""
        if row["session"] == "fresh":
            meta["note"] += " This session is for this job alone."
            conversation = self._runtime.sessions.open(SessionKind.SCHEDULE, row["id"], row["chat_id"]).key
        return Wake(
            f"schedule:{row['id']}:{due:.3f}",
            row["chat_id"],
            row["prompt"],
            source=Source.SCHEDULE,
            asker=self._runtime.people.current(Asker.parse(row["asker"])),
            conversation=conversation,
            origin=row["audience"],
            meta=meta,
            is_quiet=True,
            # An agent must not get past the cap on bot turns by scheduling a wake.
            data={"resets_bot_turns": True} if row["by_operator"] else {},
        )


def audience_of(row: sqlite3.Row) -> Audience:
    """One that has yet to be sorted is only its own chat's."""
    return Audience.from_key(row["audience"] or row["chat_id"])


def timing_of(rule: Json) -> Timing:
    try:
        return Timing.model_validate(rule)
    except ValidationError as error:
        lines = (
            (*map(str, item["loc"]), item["msg"].removeprefix("Value error, ")) for item in error.errors()
        )
        raise CounselError(" ".join(": ".join(line) + "." for line in lines)) from None


def _timing_in(row: sqlite3.Row) -> Timing:
    return timing_of(json.loads(row["timing"]))
