"""Tells work that makes progress from a loop of bots, for one piece of work. Pure."""

from dataclasses import dataclass, replace

RESULTS_PER_TURN = 4  # a piece of work may take this many times `max_bot_turns` in finished tasks
_MOST_OWED = 50


@dataclass(frozen=True)
class Count:
    turns: int = 0  # that bots have caused since the work last made progress
    finished: tuple[str, ...] = ()  # the tasks that have been finished for it
    owed: int = 0  # events and rounds of a goal, each of which may bring a result that costs nothing

    def is_progress(self, finished_task: str | None) -> bool:
        return finished_task is not None and (self.owed > 0 or finished_task not in self.finished)

    def allows(self, finished_task: str | None, most: int) -> bool:
        """Agents can also hand each other ever new tasks, so progress has a cap too."""
        if self.is_progress(finished_task):
            return self.owed > 0 or len(self.finished) < RESULTS_PER_TURN * most
        return self.turns < most

    def after_bot_turn(self, finished_task: str | None) -> "Count":
        if finished_task is None or not self.is_progress(finished_task):
            return replace(self, turns=self.turns + 1)
        return (
            Count(0, self.finished, self.owed - 1) if self.owed else Count(0, (*self.finished, finished_task))
        )

    def after_new_work(self) -> "Count":
        """A loop of mentions in the same chat stays capped, however many events come there."""
        return Count(self.turns, (), min(self.owed + 1, _MOST_OWED))
