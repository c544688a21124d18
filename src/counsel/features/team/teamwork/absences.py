"""When an agent of this host has been down for some minutes, one teammate tells the owners, once."""

from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.runtime.board import Board
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Ready, Reloaded

DOWN_FOR = 300.0
_LOOK_EVERY = 60.0


class Absences:
    """An agent's card has `started_at`, and the teller's has that same value under `told_down`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._board = Board(runtime.config.paths)
        self._last_seen: dict[str, float] = {}

    def started(self, _event: Ready) -> None:
        self._board.publish(self._runtime.config.name, "started_at", clock.now())

    def look(self) -> None:
        config, now = self._runtime.config, clock.now()
        names = config.paths.agent_names()
        running = [name for name in names if name == config.name or self._board.is_running(name)]
        # What happened while this agent was down itself is not known, so the wait starts with its own run.
        self._last_seen = {
            name: now if name in running else min(now, self._last_seen.get(name, now)) for name in names
        }
        # The first by name tells, unless it is in trouble itself.
        healthy = [name for name in running if self._board.card(name).get("health", {}).get("healthy")]
        if (healthy or running)[:1] != [config.name]:
            return
        for name, seen in self._last_seen.items():
            if now - seen >= DOWN_FOR:
                self._tell(name, now - seen)

    def _tell(self, name: str, down_for: float) -> None:
        cards, me = self._board.cards(), self._runtime.config.name
        run = cards.get(name, {}).get("started_at")
        if run is None or any(card.get("told_down", {}).get(name) == run for card in cards.values()):
            return
        text = (
            f"{name} has not been running for {format_duration(down_for)}. Its messages wait for it. "
            f"To find out why, run `counselctl doctor {name}`."
        )
        self._runtime.delivery.tell_owners(text, key=f"down:{name}:{run}")
        self._board.publish(me, "told_down", cards.get(me, {}).get("told_down", {}) | {name: run})


def setup(runtime: Runtime) -> None:
    absences = Absences(runtime)
    runtime.signals.on(Ready, absences.started)
    keep_fresh(runtime, "absences", absences.look, after=[Reloaded], every=_LOOK_EVERY)
