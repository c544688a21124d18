"""`status` and `team`, and the part of the agent's card from which teammates tell how it is."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from counsel.chat.incoming import CaughtUp
from counsel.chat.interaction import Interaction
from counsel.control.records import Status
from counsel.core import clock, costs, markup
from counsel.core.audiences import HIDDEN, Audience, may_read
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.splitting import split
from counsel.runtime import signals
from counsel.runtime.board import Board, BoardChanged
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime

_SHARED = ("state", "doing", "healthy", "problems", "queue", "paused")
_REFRESH_SECONDS = 60.0  # health can change without an event


class Overview:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._board = Board(runtime.config.paths)
        changes = (
            CaughtUp,
            signals.EntryChanged,
            signals.TurnStarted,
            signals.TurnEnded,
            signals.Slept,
            BoardChanged,
        )
        keep_fresh(runtime, "health card", self._publish, after=changes, gather=1.0, every=_REFRESH_SECONDS)

    async def status(self, interaction: Interaction) -> None:
        await interaction.reply(
            "\n".join(_status_lines(self._runtime.reporter.status(), interaction.audience))
        )

    async def team(self, interaction: Interaction) -> None:
        config, board = self._runtime.config, self._board
        today = datetime.fromtimestamp(clock.now(), config.zone).date().isoformat()
        self._publish()
        lines = [f"🛑 The team was halted by {halt['by']}."] if (halt := board.halted()) else []
        for name in config.paths.agent_names():
            card = board.card(name)
            health = card.get("health", {}) if board.is_running(name) else {}
            spent = costs.total(card.get("spend", ()), today)
            facts = [_headline(name, health), f"{costs.dollars(spent)} today"]
            if queue := health.get("queue"):
                facts.append(f"{queue} waiting")
            if pending := card.get("approvals", {}).get("pending"):
                facts.append(f"{len(pending)} to approve")
            lines += [" · ".join(facts), *(f"-# {shorten(p, 200)}" for p in health.get("problems", ()))]
        for text in split("\n".join(lines)):
            await interaction.reply(text)

    def _publish(self) -> None:
        runtime, now = self._runtime, self._runtime.reporter.status()
        health = runtime.redactor.mask_json({key: value for key, value in now.items() if key in _SHARED})
        self._board.publish(runtime.config.name, "health", health)


def _headline(name: str, health: Mapping[str, Any]) -> str:
    if not health:
        return f"⚫ **{name}** is not running"
    doing = f": {shorten(health['doing'], 150)}" if health["doing"] else ""
    paused = " (paused)" if health["paused"] and health["state"] != "held" else ""
    return f"{'🟢' if health['healthy'] else '🔴'} **{name}** is {health['state']}{doing}{paused}"


def _status_lines(now: Status, reader: Audience) -> Iterator[str]:
    yield _headline(now["name"], now)
    if now["halted"]:
        yield f"🛑 The team is halted. `/{now['name']} resume` ends that."
    yield from (f"⚠️ {problem}" for problem in now["problems"])
    if now["queue"]:
        yield f"Waiting: {now['queue']}, the oldest for {format_duration(now['oldest_waiting_seconds'] or 0)}"
    for request in now.get("approvals", ())[:5]:
        what = request["what"] if may_read(reader, Audience.from_key(request["audience"])) else HIDDEN
        yield f"Needs an answer: `{what}` {request['link'] or ''}"
    tasks = now.get("tasks", ())
    for task in tasks[:5]:
        yield f"Task {task['direction']} {task['teammate']}: {markup.chat(task['thread_id'])}"
    if tasks[5:]:
        yield f"-# and {len(tasks) - 5} more"
    if spend := now.get("spend"):
        today, month = costs.dollars(spend["today_usd"]), costs.dollars(spend["month_usd"])
        yield f"Spent: {today} today, {month} this month"
    yield f"Model: {now['model'] or 'default'}"
    if error := now["last_error"]:
        text = shorten(" ".join(error["text"].split()), 200)
        yield f"-# Last error, {markup.from_now(error['at'])}: {text}"
