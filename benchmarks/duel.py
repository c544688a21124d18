"""Counsel beside the floor, on one local Discord and one scripted model, in alternating order."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.gauges import Stopwatch, Supervisor, cpu_seconds, mebibytes
from counsel.testing import Team, until
from counsel.testing.processes import descendants, is_alive
from counsel.testing.team import DUMMY_KEY

_QUIET = 0.3  # after each answer, so that the turn and its reaction are over
_TYPES_FOR = 3.0


class Floor:
    def __init__(self, team: Team, name: str = "floor") -> None:
        bot, home = team.discord.add_bot(name), team.home / name
        home.mkdir()
        self.id, self.channel, self._process = bot.id, team.discord.add_channel(name), None
        self.model = team.model[name]
        self.model.keep = 1
        self._env = team.env | {
            "HOME": str(home),
            "API_URL": team.discord.api_url,
            "GATEWAY_URL": team.discord.gateway_url,
            "BOT_TOKEN": bot.token,
            "ANTHROPIC_BASE_URL": team.model.url(name),
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
        }

    @property
    def pid(self) -> int:
        return self._process.pid

    def launch(self) -> None:
        command = [sys.executable, Path(__file__).with_name("floor.py")]
        self._process = subprocess.Popen(command, env=self._env, cwd=self._env["HOME"])

    def sleep(self) -> None:
        self._process.send_signal(signal.SIGUSR1)

    def kill(self) -> None:
        """Its Claude leaves by itself, and writes to its home until then."""
        if self._process:
            below = descendants(self.pid)
            self._process.kill()
            self._process.wait()
            until(lambda: not any(map(is_alive, below)), "the end of the floor's Claude")


@dataclass
class Times:
    counsel: list[float] = field(default_factory=list)
    floor: list[float] = field(default_factory=list)


class Duel:
    def __init__(self, team: Team) -> None:
        self._supervisor, self._stopwatch = Supervisor(), Stopwatch(team.discord)
        team.env |= self._supervisor.env
        team.discord.front.rate_window = 0
        self.agent, self.floor = team.add("alpha"), Floor(team)
        self.agent.model.keep = 1
        # Neither hears the other's channel.
        team.discord.deny(self.agent.channel, team.discord.bots["floor"].id, "view_channel")
        team.discord.deny(self.floor.channel, self.agent.id, "view_channel")
        self._sent = 0

    def starts(self, rounds: int) -> Times:
        def start(side) -> float:
            side.kill()
            took = self._supervisor.time_to_ready(side.launch)
            time.sleep(1)
            return took

        self._alternate(1, start)  # fills the page cache, and makes the database
        return self._alternate(rounds, start)

    def warm(self, rounds: int) -> Times:
        self._alternate(5, self._round_trip)
        return self._alternate(rounds, self._round_trip)

    def cold(self, rounds: int) -> Times:
        def wake(side) -> float:
            self.sleep(side)
            return self._round_trip(side)

        self._alternate(1, self._round_trip)
        return self._alternate(rounds, wake)

    def after_typing(self, rounds: int) -> list[float]:
        """Counsel alone, asleep, with somebody who types for a while and then sends."""
        times = []
        for _ in range(rounds):
            self.sleep(self.agent)
            self.agent.see_typing()
            time.sleep(_TYPES_FOR)
            times.append(self._round_trip(self.agent))
        return times

    def asleep(self, seconds: float) -> dict[str, float]:
        agent = self.agent
        self.sleep(agent)
        self.sleep(self.floor)
        calls, used = agent.model.count, cpu_seconds(agent.pid)
        time.sleep(seconds)
        return {
            "rss": mebibytes(agent.pid),
            "floor_rss": mebibytes(self.floor.pid),
            "cpu_percent": 100 * (cpu_seconds(agent.pid) - used) / seconds,
            "calls": agent.model.count - calls,
        }

    def sleep(self, side) -> None:
        if side is self.floor:
            self.floor.sleep()
        else:
            self.agent.configure(idle_sleep="0")
            self.agent.reload()
        until(lambda: not descendants(side.pid))
        self.agent.configure(idle_sleep="15m")
        self.agent.reload()
        time.sleep(_QUIET)

    def _round_trip(self, side) -> float:
        self._sent += 1
        took = self._stopwatch.round_trip(side.channel, f"message {self._sent}")
        time.sleep(_QUIET)
        return took

    def _alternate(self, rounds: int, measure: Callable[[object], float]) -> Times:
        times = Times()
        for number in range(rounds):
            sides = [(self.agent, times.counsel), (self.floor, times.floor)]
            for side, found in sides[:: -1 if number % 2 else 1]:
                found.append(measure(side))
        return times
