"""The dashboard with 20 agents and 100,000 past turns: its pages, a live step, and its size over time.

.venv/bin/python -m benchmarks.dashboard --minutes 60
"""

import argparse
import itertools
import json
import random
import socket
import statistics
import tempfile
import time
from contextlib import closing
from datetime import date
from pathlib import Path

from benchmarks.gauges import mebibytes, percentile
from counsel.core import costs
from counsel.store.database import Database
from counsel.testing import Agent, Gate, Team, say, use
from counsel.testing.dashboard import Dashboard
from tests.web.browser import chromium, signed_in
from tests.web.visitor import Visitor

AGENTS, TURNS = 20, 100_000
_TURNS_OF_THE_OTHERS = 1000  # the first agent has all the rest, which is the worst case for its page
_WORDS = [f"word{number}" for number in range(5000)]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
PAGES = (
    *("/", "/needs", "/tasks", "/spend", "/spend?days=90", "/memory", "/automation", "/agents/agent0"),
    *("/agents/agent0?before=500", "/agents/agent0?q=word0", "/agents/agent0?q=word4000+word3000"),
    "/agents/agent0/turns/40000",
)
_NOTE_WHEN_SHOWN = """text => { window.shownAt = new Promise(resolve => new MutationObserver(
    () => document.body.textContent.includes(text) && resolve(Date.now() / 1000)
).observe(document.body, {subtree: true, childList: true, characterData: true})) }"""


def add_past(agent: Agent, turns: int) -> None:
    """Each turn has a message, a tool call, its result and a reply, of 20 words each."""
    chance, now = random.Random(1), time.time()
    with closing(Database(agent.dirs.database)) as db, db.transaction():
        for number in range(1, turns + 1):
            at = now - (turns - number) * 20
            row = number, "main", agent.channel, "person", at, at + 9, "done", 0.02
            db.execute("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'team')", *row)
        lines = (
            (number, now, kind, "", " ".join(chance.choices(_WORDS, cum_weights=_WEIGHTS, k=20)))
            for number in range(1, turns + 1)
            for kind in ("message", "tool", "result", "reply")
        )
        db.execute(
            "INSERT INTO turn_lines (turn_id, at, kind, name, text)"
            " SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4 FROM json_each(?)",
            json.dumps(list(lines)),
        )
        for day, cause in itertools.product(costs.last_days(date.today(), 90), ("person", "bot", "schedule")):
            db.execute("INSERT INTO spend (day, cause, usd, turns) VALUES (?, ?, ?, 9)", day, cause, 0.5)


def page_times(visitor: Visitor) -> dict[str, float]:
    """The median of 20 loads of each."""

    def load(path: str) -> float:
        began = time.perf_counter()
        assert visitor.get(path).status == 200
        return time.perf_counter() - began

    return {path: statistics.median(load(path) for _ in range(20)) for path in PAGES}


def step_times(dashboard: Dashboard, agent: Agent) -> list[float]:
    """From the launcher's record of a tool call until Chromium has it in the agent's page."""
    gates = [Gate(use("Bash", command=f"echo step-{number}.")) for number in range(20)]
    agent.model.will(*gates, say("Done."))
    agent.hear("Work.")
    times = []
    with chromium() as browser, signed_in(browser, dashboard.link()) as page:
        page.goto(f"/agents/{agent.name}")
        for number, gate in enumerate(gates):
            gate.wait()
            time.sleep(0.5)
            page.evaluate(_NOTE_WHEN_SHOWN, f"echo step-{number}.")
            gate.open()
            shown_at = page.evaluate("window.shownAt")
            times.append(shown_at - agent.control("last_turn")["step"]["at"])
    agent.wait_idle()
    return times


def sizes_while_stalled(dashboard: Dashboard, visitor: Visitor, agent: Agent, minutes: float) -> list[float]:
    """One connection asks for the live feed and never reads. Another makes changes and loads every page."""
    sizes, end = [], time.monotonic() + 60 * minutes
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", visitor.port))
        stalled.sendall(
            f"GET /events HTTP/1.1\r\nHost: localhost\r\nCookie: {visitor.cookie}\r\n\r\n".encode()
        )
        for path in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(PAGES)):
            for action in ("pause", "resume"):
                visitor.act(agent.name, action)
                time.sleep(1)
            visitor.get(path)
            sizes.append(mebibytes(dashboard.pid))
    return sizes


def measure(minutes: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="counsel-bench-") as home, Team(Path(home)) as team:
        first, *others = [team.add(f"agent{number}", budget={"daily_usd": 50}) for number in range(AGENTS)]
        with Dashboard(team) as dashboard:
            for agent in team.agents.values():
                agent.start().stop()  # makes its tables
                add_past(
                    agent,
                    TURNS - len(others) * _TURNS_OF_THE_OTHERS if agent is first else _TURNS_OF_THE_OTHERS,
                )
                agent.start()
            visitor = Visitor(dashboard.link())
            pages, steps = page_times(visitor), step_times(dashboard, first)
            figures = {f"page_ms {path}": seconds * 1000 for path, seconds in pages.items()}
            figures |= {
                "slowest_page_ms": max(pages.values()) * 1000,
                "step_p50_ms": statistics.median(steps) * 1000,
                "step_p95_ms": percentile(steps, 95) * 1000,
            }
            sizes = sizes_while_stalled(dashboard, visitor, first, minutes)
    return figures | {
        "first_mib": sizes[0],
        "middle_mib": sizes[len(sizes) // 2],
        "last_mib": sizes[-1],
        "most_mib": max(sizes),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="how long a browser stays stalled")
    for name, figure in measure(parser.parse_args().minutes).items():
        print(f"{name}: {figure:.1f}")
