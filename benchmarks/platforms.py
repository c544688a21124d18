"""An agent on Slack beside one on Discord. They are asked in turn, so a busy host slows both alike."""

import itertools
import queue
import time
from collections.abc import Callable

from benchmarks.gauges import Stopwatch, mebibytes
from counsel.testing import Agent, Team, until
from counsel.testing.processes import descendants

_QUIET = 0.3  # after each answer, for the turn to end and its receipts to be shown
_NO_CAPS = {"budget": {"daily_usd": "off", "turn_usd": "off"}}


class SlackStopwatch(Stopwatch):
    def __init__(self, team: Team) -> None:
        self._chat = team.chat
        self._waiting: dict[str, queue.SimpleQueue[float]] = {}
        with team.chat.backend() as world:
            deliver = world.deliver

            def note(app: object, event: dict) -> None:
                if event["type"] == "message":
                    self._on_event("MESSAGE_CREATE", {"content": event.get("text")})
                deliver(app, event)

            world.deliver = note


def measure(discord: Team, slack: Team, rounds: int = 200) -> dict[str, tuple[list[float], ...]]:
    """Return each figure's samples, on Discord and on Slack."""
    agents = [team.add("alpha", **_NO_CAPS).start() for team in (discord, slack)]
    watches, numbers = (Stopwatch(discord.chat), SlackStopwatch(slack)), itertools.count()
    for agent in agents:
        agent.team.chat.front.rate_window = 0
        agent.model.keep = 1

    def new_thread(agent: Agent) -> str:
        return agent.team.chat.add_thread(agent.channel, "a thread")

    def in_turn(count: int, chat_of: Callable[[Agent], str]) -> tuple[list[float], ...]:
        times: tuple[list[float], ...] = [], []
        for _ in range(count):
            for agent, watch, samples in zip(agents, watches, times, strict=True):
                chat_id = chat_of(agent)
                time.sleep(_QUIET)
                samples.append(watch.round_trip(chat_id, f"message {next(numbers)}"))
        return times

    threads = {agent: new_thread(agent) for agent in agents}
    in_turn(5, threads.__getitem__)
    found = {"warm": in_turn(rounds, threads.__getitem__), "new": in_turn(max(3, rounds // 20), new_thread)}
    for agent in agents:
        agent.configure(idle_sleep="0")
        agent.reload()
        until(lambda agent=agent: not descendants(agent.pid))
    time.sleep(5)
    return found | {"rss": tuple([mebibytes(agent.pid)] for agent in agents)}
