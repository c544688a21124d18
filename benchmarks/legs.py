"""Where a reply's time goes, what a turn costs the launcher's processor, and eight chats at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.duel import Floor
from benchmarks.gauges import Stopwatch, Supervisor, cpu_seconds
from counsel.testing import Team, say, use
from counsel.testing.script import echo

_QUIET = 0.3  # after each answer, so that the turn and its reaction are over
_NO_CAPS = {"daily_usd": "off", "turn_usd": "off"}
_LONG_CONTEXT = 150_000 * 4  # bytes
_AT_ONCE = 8


class _Side:
    """Notes when each message's first request reaches the model."""

    def __init__(self, bridge, stopwatch: Stopwatch) -> None:
        self._bridge, self._stopwatch, self._asked_at = bridge, stopwatch, 0.0
        self.before: list[float] = []
        self.after: list[float] = []
        self.cpu: list[float] = []
        bridge.model.default = self._answer

    def _answer(self, request):
        if "<channel" in request.new_text:
            self._asked_at = time.perf_counter()
        return echo(request)

    def turn(self, text: str) -> None:
        used, began = cpu_seconds(self._bridge.pid), time.perf_counter()
        took = self._stopwatch.round_trip(self._bridge.channel, text)
        time.sleep(_QUIET)
        self.before.append(self._asked_at - began)
        self.after.append(took - self.before[-1])
        self.cpu.append(cpu_seconds(self._bridge.pid) - used)

    def take(self) -> dict[str, float]:
        """The times are medians. The processor's is a mean, since some work is done for several turns."""
        found = {
            "before": median(self.before),
            "after": median(self.after),
            "cpu": sum(self.cpu) / len(self.cpu),
        }
        self.before, self.after, self.cpu = [], [], []
        return found


def _start(team: Team, floors: list[Floor], channels: list[str], supervisor: Supervisor) -> None:
    """Each bridge hears only its own channels."""
    for floor in floors:
        team.discord.deny(floor.channel, team.agents["alpha"].id, "view_channel")
        for channel in {*channels, *(other.channel for other in floors)} - {floor.channel}:
            team.discord.deny(channel, floor.id, "view_channel")
    for bridge in (team.agents["alpha"], *floors):
        supervisor.time_to_ready(bridge.launch)


def of_a_turn(team: Team, rounds: int = 60) -> dict[str, dict[str, float]]:
    supervisor, stopwatch = Supervisor(), Stopwatch(team.discord)
    team.env |= supervisor.env
    team.discord.front.rate_window = 0
    agent, floor = team.add("alpha", budget=_NO_CAPS), Floor(team)
    agent.model.keep = 1
    sides = {"counsel": _Side(agent, stopwatch), "floor": _Side(floor, stopwatch)}
    try:
        _start(team, [floor], [agent.channel], supervisor)
        for count in (3, rounds):  # the first three start Claude
            for number in range(count):
                for name, side in list(sides.items())[:: -1 if number % 2 else 1]:
                    side.turn(f"{name} {count} {number}")
            found = {name: side.take() for name, side in sides.items()}
    finally:
        floor.kill()

    lines = use("Bash", command="seq 100000 103999")
    agent.model.will(*[lines] * (_LONG_CONTEXT // 28_000 + 1), say("Read."), say("NO_REPLY"))
    agent.ask("Fill your context.")
    agent.model.lines.clear()
    for number in range(rounds // 2):
        sides["counsel"].turn(f"long {number}")
    assert len(agent.model.requests[-1].text) >= _LONG_CONTEXT
    return found | {"long": sides["counsel"].take()}


def at_once(team: Team, rounds: int = 15) -> tuple[float, float]:
    """The median time to reply when eight messages come together: to one agent, and to eight floors."""
    supervisor, stopwatch, discord = Supervisor(), Stopwatch(team.discord), team.discord
    team.env |= supervisor.env
    discord.front.rate_window = 0
    agent = team.add("alpha", budget=_NO_CAPS, max_awake_threads=_AT_ONCE)
    agent.model.keep = 1
    floors = [Floor(team, f"floor{number}") for number in range(_AT_ONCE)]
    chats = {
        "counsel": [discord.add_thread(agent.channel, f"thread {number}") for number in range(_AT_ONCE)],
        "floor": [floor.channel for floor in floors],
    }
    times: dict[str, list[float]] = {name: [] for name in chats}
    try:
        _start(team, floors, [agent.channel], supervisor)
        with ThreadPoolExecutor(_AT_ONCE) as senders:
            for number in range(rounds + 2):
                for name, ids in chats.items():
                    took = list(senders.map(stopwatch.round_trip, ids, [f"{id_} {number}" for id_ in ids]))
                    times[name] += took * (number >= 2)
                    time.sleep(2 * _QUIET)
    finally:
        for floor in floors:
            floor.kill()
    return median(times["counsel"]), median(times["floor"])
