"""The tools that make, list and cancel schedules."""

import json
import re
import secrets
import sqlite3
from datetime import UTC, datetime
from typing import Annotated, Literal

from counsel.core import clock
from counsel.core.audiences import may_read
from counsel.core.durations import parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.features.triggers.schedules import conditions, estimates, failures
from counsel.features.triggers.schedules.records import Schedule
from counsel.features.triggers.schedules.timing import LONGEST_INTERVAL, Timing
from counsel.features.triggers.schedules.wakes import (
    CHECK_TIMER,
    MOST_SCHEDULES,
    Schedules,
    audience_of,
    timing_of,
)
from counsel.runtime import cache_records
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted
from counsel.runtime.tools import Caller, Named

LONGEST_PROMPT = 8000

_MODEL = re.compile(r"[A-Za-z0-9][\w.:/@\[\]-]{0,199}", re.ASCII)


class ScheduleTools:
    def __init__(self, runtime: Runtime, schedules: Schedules) -> None:
        self._runtime = runtime
        self._schedules = schedules

    async def schedule_create(
        self,
        caller: Caller,
        prompt: str,
        cron: str | None = None,
        every: str | None = None,
        at: str | None = None,
        after: str | None = None,
        timezone: str | None = None,
        missed: Literal["once", "skip"] = "once",
        chat_id: str | None = None,
        key: str | None = None,
        condition: Annotated[str | None, Named("if")] = None,
        session: Literal["main", "fresh"] | None = None,
        model: str | None = None,
    ) -> Schedule:
        """Wake yourself later with `prompt`, for a reminder or a recurring job. Returns the next three times.

        Give one of cron ("0 9 * * 1-5"), every ("2h"), at ("2030-01-31 09:00") and after ("20m").
        timezone: default the team's. missed: after downtime, run once or skip. chat_id: default this chat.
        key: a name; using one again in this chat replaces that schedule.
        Each run of the model is paid for, so prefer these for a recurring job:
        if: a bash command, run free of charge at each time. Exit 0 wakes you with its output. Exit 1 with
        nothing on stderr means nothing to do. Anything else is reported to the owners. Try it first.
        session: "fresh" runs the job in a small new session, with memory but not this conversation, so
        `prompt` must say everything. model: a cheaper one for that session, such as "haiku".
        Tell whoever asked the `estimated_cost` of a recurring job.
        """
        runtime, schedules, turn = self._runtime, self._schedules, caller.turn
        if after is not None and (cron or every or at):
            raise CounselError("Give only one of cron, every, at and after.")
        given = {"cron": cron, "every": every, "at": at, "timezone": timezone, "missed": missed}
        rule = {name: value for name, value in given.items() if value is not None}
        timing = timing_of(rule := rule if after is None else rule | {"at": _moment_after(after)})
        schedules.timetable.require_future(timing)
        key = secrets.token_hex(3) if key is None else key
        if not re.fullmatch(r"[\w-]{1,64}", key):
            raise CounselError("A key has up to 64 letters, digits, _ and -.")
        if not prompt.strip() or len(prompt) > LONGEST_PROMPT:
            raise CounselError(f"Say in `prompt` what to do, in at most {LONGEST_PROMPT} characters.")
        session = _session_for(session, model)
        chat_id = await self._destination(caller, chat_id)
        self._require_to_leave(caller, chat_id, prompt)
        is_approved = condition is not None and await conditions.approve(runtime, caller, condition)
        schedule_id, audience = self._id_for(caller, key, chat_id), runtime.audiences.of(chat_id)
        if (
            sum(bool(found["next"]) for found in schedules.listing() if found["id"] != schedule_id)
            >= MOST_SCHEDULES
        ):
            raise CounselError(f"There are {MOST_SCHEDULES} schedules already. Cancel one first.")
        owners = runtime.config.team.owners
        owner_asked = any(wake.addressed and wake.user_id in owners for wake in turn.wakes) if turn else False
        with runtime.db.transaction():
            row = runtime.db.one(
                "REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, NULL, ?, ?, ?, ?, ?, ?, ?)"
                " RETURNING *",
                *(
                    schedule_id,
                    json.dumps(rule),
                    runtime.redactor.mask(prompt).encode(errors="replace").decode(),
                ),
                *(chat_id, self._conversation_of(caller), caller.is_operator or owner_asked),
                *(
                    condition,
                    is_approved,
                    session,
                    model,
                    key,
                    audience.key,
                    caller.asker.not_waiting().dump(),
                ),
            )
            runtime.timers.cancel(CHECK_TIMER, schedule_id)
            failures.forget(runtime, schedule_id)
            schedules.timetable.start(schedule_id, timing)
        assert row
        return {**schedules.describe(row), "estimated_cost": self._estimate(row, timing)}

    def schedule_list(self, caller: Caller) -> list[Schedule]:
        """Your schedules, with their next times and how the last run went."""
        return list(map(self._schedules.describe, self._readable(caller)))

    def schedule_cancel(self, caller: Caller, key: str) -> str:
        """Cancel a schedule, by its key or its id, and its run if one still waits."""
        readable = self._readable(caller)
        own = [row for row in readable if row["key"] == key and self._is_of_this_chat(caller, row)]
        row, asker = self._schedules.find(key, own or readable), caller.asker
        self._runtime.signals.emit(
            Acted(asker.id, asker.name, "cancelled a schedule", row["key"], row["chat_id"])
        )
        return self._schedules.cancel(row)

    async def _destination(self, caller: Caller, written: str | None) -> str:
        """A run has the files and the notes of its chat, so only those who can see that may set one up."""
        runtime = self._runtime
        if written is None:
            written = runtime.access.where_people_see(caller.chat_id)
        if (chat_id := runtime.access.chat_id(written)) == caller.chat_id:
            return chat_id
        if chat_id != runtime.config.agent.home_channel:
            await runtime.access.reach(chat_id)
        if caller.is_operator or caller.shared or may_read(caller.audience, runtime.audiences.of(chat_id)):
            return chat_id
        for asker in caller.turn.askers if caller.turn else ():
            if await runtime.audiences.can_see(asker, chat_id):
                return chat_id
        raise CounselError(
            "That chat is private, and whoever asks here cannot see it. Make the schedule in this chat, and "
            "post there when it wakes you."
        )

    def _require_to_leave(self, caller: Caller, chat_id: str, prompt: str) -> None:
        sharing, (_, arguments) = self._runtime.sharing, caller.call
        rest = (f"{name}: {value}" for name, value in arguments.items() if name not in ("prompt", "chat_id"))
        action = f"run this on a schedule in {sharing.name_of(chat_id)}"
        sharing.require(caller, self._runtime.audiences.of(chat_id), action, "\n".join([prompt, "", *rest]))

    def _id_for(self, caller: Caller, key: str, chat_id: str) -> str:
        """That of the schedule which it replaces, or a new one. Logs show it, so it is no private key."""
        rows = self._schedules.rows()
        for row in (row for row in rows if row["key"] == key):
            if self._is_of_this_chat(caller, row) or (caller.is_operator and row["chat_id"] == chat_id):
                return str(row["id"])
        is_taken = any(row["id"] == key for row in rows)
        return secrets.token_hex(5) if is_taken or self._runtime.audiences.of(chat_id).is_private else key

    def _is_of_this_chat(self, caller: Caller, row: sqlite3.Row) -> bool:
        """Whether it was made here, or runs here."""
        runs_here = row["chat_id"] == caller.chat_id and may_read(caller.audience, audience_of(row))
        return runs_here or row["conversation"] == self._conversation_of(caller)

    def _conversation_of(self, caller: Caller) -> str:
        is_own = caller.session.is_chat
        return caller.session.key if is_own else self._runtime.sessions.for_chat(caller.chat_id).key

    def _readable(self, caller: Caller) -> list[sqlite3.Row]:
        return [row for row in self._schedules.rows() if may_read(caller.audience, audience_of(row))]

    def _estimate(self, row: sqlite3.Row, timing: Timing) -> str:
        runtime, has_condition = self._runtime, bool(row["condition"])
        record = cache_records.load(runtime, runtime.sessions.for_chat(row["chat_id"]).key)
        per_day = estimates.runs_per_day(timing, clock.now(), runtime.config.zone)
        interval = DAY / per_day if per_day and not has_condition else None
        usage = estimates.usage_of_a_run(record, interval, is_fresh=row["session"] == "fresh")
        usd = cache_records.price(
            runtime, row["model"] or record.model or runtime.config.agent.model or "", usage
        )
        return estimates.describe(usd, per_day, has_condition=has_condition)


def _session_for(session: str | None, model: str | None) -> Literal["main", "fresh"]:
    if model is not None and not _MODEL.fullmatch(model):
        raise CounselError("That is not a model name. Give one such as `haiku` or `sonnet`.")
    if model and session == "main":
        raise CounselError("A model of its own needs `session: fresh`, since the cache is one model's.")
    return "fresh" if model or session == "fresh" else "main"


def _moment_after(delay: str) -> str:
    try:
        seconds = parse_duration(delay)
    except ValueError as error:
        raise CounselError(f"after: {error}.") from None
    if not 1 <= seconds <= LONGEST_INTERVAL:
        raise CounselError("after: give a delay between one second and ten years.")
    return datetime.fromtimestamp(clock.now() + seconds + 0.999, UTC).isoformat(timespec="seconds")
