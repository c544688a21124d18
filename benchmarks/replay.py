"""Plays a week's errands to Counsel or to the floor, with the real Claude Code, and keeps the bill."""

import sqlite3
import tempfile
import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.duel import Floor
from benchmarks.gauges import Supervisor
from benchmarks.weeks import CHATS, CHECK_EVERY, DAY, Errand
from counsel.config.schema import AgentConfig
from counsel.core import caching, prices
from counsel.testing import Request, Step, Team, say, until, use
from counsel.testing.prompt_cache import BYTES_PER_TOKEN, PromptCache

# Sizes, in tokens.
_MESSAGE, _ANSWER, _CALL, _RESULT, _CHECK_CALL, _CHECK_RESULT, _SUMMARY = 100, 120, 200, 1500, 30, 300, 3000
_CHECK = "Check the servers, and speak only if something is wrong."
_PATIENCE = 600  # seconds for one errand, on a machine that is busy


@dataclass(frozen=True)
class Bill:
    usd: float
    requests: int
    compactions: int
    hit_rate: float


def _text(tokens: int) -> str:
    return ("Words of no account. " * tokens)[: round(tokens * BYTES_PER_TOKEN)].strip()


def _people(team: Team) -> list[str]:
    return [team.discord.add_person(name) for name in ("ann", "bob")]


class Replay:
    """The scripted model's side, which is the same for both bridges."""

    def __init__(self, team: Team, name: str, channel: str, workspace: Path, people: Sequence[str]) -> None:
        discord, dms = team.discord, iter(people)
        self.team, self.workspace, self._bot = team, workspace, discord.bots[name].id
        self._chats: list[tuple[str, str | None]] = [(channel, None)]  # each with who writes there
        for kind in CHATS[1:]:
            if kind == "dm":
                self._chats.append((discord.dm(name, person := next(dms)), person))
            else:
                made = (
                    discord.add_thread(channel, "topic") if kind == "thread" else discord.add_channel("other")
                )
                self._chats.append((made, None))
        self.script = team.model[name]
        self.script.cache, self.script.keep = PromptCache(lambda: team.now), 1
        self.script.default, self.script.summary = self._answer, self._summarise
        self.is_answered = threading.Event()
        self._steps: list[Step] = []
        self._seconds_per_step = 0.0
        self._compactions = 0
        (workspace / "notes").write_text(_text(_RESULT))
        (workspace / "status").write_text(_text(_CHECK_RESULT))

    def play(self, errands: Sequence[Errand], days: int) -> Bill:
        start = self.team.now
        for errand in errands:
            self._plan(errand)
            self.pass_time(start + errand.at)
            self.perform(errand)
        self.pass_time(start + days * DAY + CHECK_EVERY / 2)  # so that a last idle compaction is paid for
        bills = self.script.cache.bills
        from_cache = sum(usage["cache_read_input_tokens"] for _, usage in bills)
        return Bill(
            sum(prices.estimate(model, usage) for model, usage in bills),
            len(bills),
            self._compactions,
            from_cache / sum(caching.size_of(usage) for _, usage in bills),
        )

    def pass_time(self, moment: float) -> None:
        self.team.advance(max(0.0, moment - self.team.now), reload=False)

    def perform(self, errand: Errand) -> None:
        chat_id, person = self._chats[errand.chat]
        mention = f"<@{self._bot}> " * (CHATS[errand.chat] == "channel")
        self.team.discord.say(chat_id, mention + (_CHECK if errand.is_check else _text(_MESSAGE)), by=person)
        until(self.is_answered.is_set, "the end of the turn", timeout=_PATIENCE)

    def _plan(self, errand: Errand) -> None:
        file, size = ("status", _CHECK_CALL) if errand.is_check else ("notes", _CALL)
        path = (
            self.workspace / file if CHATS[errand.chat] == "dm" else file
        )  # a DM has another working folder
        self._steps = [use("Bash", command=f"cat {path}", description=_text(size - 25))] * errand.steps
        if errand.finds_something or not errand.is_check:
            self._steps.append(use("reply", chat_id=self._chats[errand.chat][0], text=_text(_ANSWER)))
        (self.workspace / "alarm").write_text(_text(_CHECK_RESULT) * errand.finds_something)
        self._seconds_per_step = errand.seconds_per_step
        self.is_answered.clear()

    def _answer(self, request: Request) -> Step:
        if any(block.get("is_error") for block in request.new_blocks):
            raise AssertionError(f"A tool call failed: {request.results}")
        if request.results:
            self.team.advance(self._seconds_per_step, reload=False)
        if self._steps:
            return self._steps.pop(0)
        if "Stop hook" in request.new_text:  # Counsel asks for a session note, and that is on its bill
            return use("remember", text=_text(_ANSWER))
        self.is_answered.set()
        return say("NO_REPLY")

    def _summarise(self, _request: Request) -> Step:
        self._compactions += 1
        return say(f"<summary>{_text(_SUMMARY)}</summary>")


class OfCounsel(Replay):
    """With the default config, but for the budget. Checks come from a real schedule."""

    def __init__(self, team: Team, schedule: dict[str, str] | None) -> None:
        people, budget = _people(team), {"daily_usd": "off", "turn_usd": "off"}
        self._agent = team.add("alpha", budget=budget, allow={"users": people}).start()
        self._agent.dirs.workspace.mkdir(parents=True, exist_ok=True)
        super().__init__(team, "alpha", self._agent.channel, self._agent.dirs.workspace, people)
        self._has_condition = bool(schedule and "if" in schedule)
        if schedule is not None:
            self._agent.call("schedule_create", prompt=_CHECK, every=f"{CHECK_EVERY}s", **schedule)

    def pass_time(self, moment: float) -> None:
        """The clock stops where the launcher has planned an idle compaction."""
        while (due := self._first_timer("idle-compaction")) is not None and due < moment:
            super().pass_time(due)
            self._run_timers("idle-compaction")
            self._agent.wait_idle()
        super().pass_time(moment)

    def perform(self, errand: Errand) -> None:
        if not errand.is_check:
            super().perform(errand)
            self._agent.wait_idle()
            return
        is_needed = errand.finds_something or not self._has_condition
        self._run_timers("schedule", "schedule-if")
        if is_needed:
            self.is_answered.wait(_PATIENCE)
            self._agent.wait_idle()
        assert self.is_answered.is_set() == is_needed, f"{errand}: {self._agent.control('schedules')}"

    def _run_timers(self, *kinds: str) -> None:
        self._agent.reload()
        until(lambda: (self._first_timer(*kinds) or float("inf")) > self.team.now, timeout=_PATIENCE)

    def _first_timer(self, *kinds: str) -> float | None:
        with closing(sqlite3.connect(self._agent.dirs.database)) as database:
            timers = database.execute("SELECT kind, due_at FROM timers").fetchall()
        return min((due for kind, due in timers if kind in kinds), default=None)


def bill_counsel(errands: Sequence[Errand], days: int, schedule: dict[str, str] | None) -> Bill:
    with tempfile.TemporaryDirectory(prefix="counsel-cost-") as home, Team(Path(home)) as team:
        team.discord.front.rate_window = 0
        return OfCounsel(team, schedule).play(errands, days)


def bill_floor(errands: Sequence[Errand], days: int) -> Bill:
    """It has no schedules, so each check reaches it as a message."""
    with tempfile.TemporaryDirectory(prefix="counsel-cost-") as home, Team(Path(home)) as team:
        team.discord.front.rate_window = 0
        supervisor, limit = Supervisor(), AgentConfig.model_fields["context_limit"].default
        team.env |= supervisor.env | {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(limit)}
        floor = Floor(team)
        try:
            supervisor.time_to_ready(floor.launch)
            return Replay(team, "floor", floor.channel, team.home / "floor", _people(team)).play(
                errands, days
            )
        finally:
            floor.kill()
