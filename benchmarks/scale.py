"""Counsel alone: its share of a request, twenty agents, ten times the messages, and a long queue."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.gauges import Stopwatch, cpu_seconds, mebibytes, percentile
from counsel.config.load import read_persona
from counsel.testing import Agent, Team, echo, say, until
from counsel.testing.prompt_cache import BYTES_PER_TOKEN

_OURS = "mcp__counsel__"
_MORE_MESSAGES = 50


def share_of_request(team: Team) -> dict[str, float]:
    """With three teammates and the registry, which is when the prompt is longest."""
    agent = team.add("lead", manage_server=True)
    for name in ("researcher", "engineer", "reviewer"):
        team.add(name, persona=name)
    agent.start().ask("one")
    appended = next(agent.dirs.session.rglob("prompt.md")).read_text()
    agent.ask("two")
    agent.restart().ask("three")
    first = agent.model.requests[0]
    tools = [tool for tool in first.body["tools"] if tool["name"].startswith(_OURS)]
    deferred = [line for line in first.text.splitlines() if line.startswith(_OURS)]
    ours = appended.replace(read_persona(team.paths, "assistant"), "")
    size = len("\n".join([ours, json.dumps(tools, separators=(",", ":")), *deferred]).encode())
    heads = {json.dumps([request.body["system"], request.body["tools"]]) for request in agent.model.requests}
    return {"bytes": size, "tokens": size / BYTES_PER_TOKEN, "is_stable": len(heads) == 1}


def first_request_bytes(team: Team) -> int:
    """Of a lone agent with the default config."""
    agent = team.add("alpha").start()
    agent.ask("one")
    return len(json.dumps(agent.model.requests[0].body, separators=(",", ":"), ensure_ascii=False).encode())


def crowd(team: Team, size: int, busy: int, rounds: int) -> dict[str, float]:
    """The busy ones each get a new message as soon as they have answered. The others then get one each."""
    team.discord.front.rate_window = 0
    agents = [team.add(f"agent{n}", idle_sleep="15m" if n < busy else "0") for n in range(size)]
    for agent in agents:
        agent.model.keep = 1
        agent.start()
    stopwatch = Stopwatch(team.discord)

    def talk(agent: Agent) -> list[float]:
        return [stopwatch.round_trip(agent.channel, f"{agent.name} {n}") for n in range(rounds + 1)][1:]

    with ThreadPoolExecutor(busy) as pool:
        times = [took for found in pool.map(talk, agents[:busy]) for took in found]
    for agent in agents[busy:]:
        stopwatch.round_trip(agent.channel, agent.name)
    until(lambda: not any(agent.claude_pids for agent in agents[busy:]))
    return {
        "answered": sum(len(agent.said()) for agent in agents),
        "sent": busy * (rounds + 1) + size - busy,
        "p99": percentile(times, 99),
        "rss": sum(mebibytes(agent.pid) for agent in agents),
        "pss": sum(mebibytes(agent.pid, "Pss") for agent in agents),
    }


def after_messages(team: Team, totals: tuple[int, ...]) -> list[dict[str, float]]:
    """Each time is taken in a new Claude session, so that only Counsel's own records differ."""
    team.discord.front.rate_window = 0
    agent, stopwatch, sent, found = team.add("alpha").start(), Stopwatch(team.discord), 0, []
    agent.model.keep = 1
    for total in totals:
        agent.model.default = say("noted")
        while sent < total:
            for sent in range(sent + 1, sent + 101):  # noqa: B020
                agent.hear(f"filler {sent}")
            agent.wait_idle()
            if sent % 500 == 0:
                team.discord.command(agent.channel, "alpha", "new").acknowledged()
        until(lambda: not agent.claude_pids and cpu_is_quiet(agent), timeout=300)
        agent.model.default, times = echo, []
        for number in range(40):
            times.append(stopwatch.round_trip(agent.channel, f"{total} {number}"))
            time.sleep(0.3)
        found.append({"p50": statistics.median(times), "rss": mebibytes(agent.pid, with_descendants=False)})
    return found


def cost_of_a_message(team: Team, waiting: tuple[int, ...]) -> list[float]:
    """The launcher's processor time for one more message, while a pause keeps that many waiting."""
    team.discord.front.rate_window = 0
    agent, sent, found = team.add("alpha", reactions=False).start(), 0, []
    team.discord.command(agent.channel, "alpha", "pause").acknowledged()
    for total in waiting:
        for number in range(sent, total):
            agent.hear(f"filler {number}")
        until(lambda total=total: agent.status()["queue"] == total and cpu_is_quiet(agent), timeout=300)
        before = cpu_seconds(agent.pid)
        for number in range(_MORE_MESSAGES):
            agent.hear(f"one more {number}")
            time.sleep(0.1)
        found.append((cpu_seconds(agent.pid) - before) / _MORE_MESSAGES)
        sent = total + _MORE_MESSAGES
    return found


def cpu_is_quiet(agent: Agent) -> bool:
    before = cpu_seconds(agent.pid)
    time.sleep(1)
    return cpu_seconds(agent.pid) - before < 0.01
