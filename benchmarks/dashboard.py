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
from counsel.core.askers import OPERATOR
from counsel.core.audiences import TEAM
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.features.triggers.goals.terms import Terms
from counsel.store.database import Database
from counsel.testing import Agent, Gate, Team, say, use
from counsel.testing.dashboard import Dashboard
from tests.web.browser import chromium, signed_in, visit
from tests.web.visitor import Visitor

AGENTS, TURNS = 20, 100_000
_TURNS_OF_THE_OTHERS = 1000  # the first agent has all the rest, which is the worst case for its page
_WORDS = [f"word{number}" for number in range(5000)]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_PEOPLE = [str(10**17 + number) for number in range(40)]
_CONVERSATIONS, _GOALS, _ROUNDS, _TASKS = 200, 5, 20, 50  # of each agent
PAGES = (
    *("/", "/needs", "/tasks", "/tasks?page=1", "/goals", "/goals?goal=agent0-4", "/memory", "/automation"),
    *("/spend", "/spend?days=90", f"/spend?day={date.today()}"),
    *("/people", "/record", "/record?page=3", f"/record?person={_PEOPLE[0]}"),
    *("/agents/agent0", "/agents/agent0?before=500", "/agents/agent0?conversation=past-7"),
    *(f"/agents/agent0?q={words}" for words in ("word0", "word12", "word4000+word3000", "word0+word4999")),
    "/agents/agent0/turns/40000",
)
_NOTE_WHEN_SHOWN = """text => { window.shownAt = new Promise(resolve => new MutationObserver(
    () => document.body.textContent.includes(text) && resolve(Date.now() / 1000)
).observe(document.body, {subtree: true, childList: true, characterData: true})) }"""


def add_past(agent: Agent, turns: int) -> None:
    """Each turn has a message, a call, its result and a reply, of 20 words each, and two audit rows."""
    chance, now = random.Random(1), time.time()
    with closing(Database(agent.dirs.database)) as db, db.transaction():
        for number in range(_CONVERSATIONS):
            row = f"past-{number}", f"past-{number}", agent.channel, now
            db.execute("INSERT INTO sessions VALUES (?, 'chat', ?, ?, 'team', '{}', ?)", *row)
        for number in range(1, turns + 1):
            at, person = now - (turns - number) * 20, chance.choice(_PEOPLE)
            db.execute(
                "INSERT INTO turns (id, conversation, chat_id, cause, started_at, ended_at, outcome,"
                " cost_usd, audience) VALUES (?, ?, ?, 'person', ?, ?, 'done', 0.02, 'team')",
                *(number, f"past-{number % _CONVERSATIONS}", agent.channel, at, at + 9),
            )
            for action, tool in (("asked", ""), ("called", "Bash")):
                row = at, person, action, agent.channel, number, tool
                db.execute("INSERT INTO audit VALUES (NULL, ?, ?, 'ada', ?, '', ?, ?, '', ?, '')", *row)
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
        for day in costs.last_days(date.today(), 90):
            causes = ("person", "person", "person", "person", "person", "bot", "schedule")
            for cause, person in zip(causes, chance.sample(_PEOPLE, len(causes)), strict=True):
                db.execute("REPLACE INTO spend VALUES (?, ?, ?, 0.2, 9)", day, cause, person)
        _add_goals_and_tasks(db, agent, now)


def _add_goals_and_tasks(db: Database, agent: Agent, now: float) -> None:
    text = " ".join(_WORDS[:40])
    for number in range(_GOALS):
        key, terms = f"{agent.name}-{number}", Terms(text, "true", None, 5, keep=False)
        Goals(db).add(
            Goal(key, key, terms, OPERATOR, TEAM, True, 5, now, now + number, agent.channel, state="met")
        )
        for round_ in range(1, _ROUNDS + 1):
            row = key, round_, now, text, text
            db.execute("INSERT INTO goal_rounds VALUES (?, ?, ?, 0.1, ?, ?, 'progress', 1, NULL)", *row)
    for number in range(_TASKS):
        thread_id, at = str(int(agent.channel) + number + 1), now - 60 * number
        Tasks(db).add(
            Task(thread_id, "from", "agent0", agent.id, text, at, thread_id, state="done", ended_at=at)
        )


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
        visit(page, f"/agents/{agent.name}")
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
        secrets = f"Cookie: {visitor.cookie}\r\nCounsel-Key: {visitor.key}"
        stalled.sendall(f"GET /events HTTP/1.1\r\nHost: localhost\r\n{secrets}\r\n\r\n".encode())
        for path in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(PAGES)):
            for action in ("pause", "resume"):
                visitor.act(agent.name, action)
                time.sleep(1)
            visitor.get(path)
            sizes.append(mebibytes(dashboard.pid))
    return sizes


def measure(minutes: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="counsel-bench-") as home, Team(Path(home)) as team:
        keys = {"budget": {"daily_usd": 50}, "allow": {"users": _PEOPLE}}
        first, *others = [team.add(f"agent{number}", **keys) for number in range(AGENTS)]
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
