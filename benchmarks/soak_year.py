"""A year of one agent's life in a moved clock, to see that its database and folders stop growing.

Every turn is run by a real Claude Code. Each week brings new threads, a tenth of them private, and work in
the home channel that changes a checkout, leaves temporary files and is compacted.
"""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from statistics import mean

from counsel.core.limits import DAY, MIB
from counsel.shell.shortening import LONGEST_TRANSCRIPT
from counsel.shell.usage import measure
from counsel.testing import Agent, Team, say, until, use
from counsel.testing.processes import descendants

_WEEKS = 52
_AT_ONCE = 3
_PRIVATE_THREAD = 12
_SETTLED_AFTER = 30  # weeks; the longest chain is a thread's session and then its record, 90 days each
_WEEKS_COMPARED = 6
_MOST_GROWTH = 1.1
# Memory is meant to grow. The ledger gains a few rows a day and keeps them for 400 days, and so does the
# audit record for each turn.
_OUTLASTS_THE_YEAR = ("said", "spend", "usage", "audit")
_SHOWN = ("database", "pruned tables", "folders", "transcript")
_OF_MEMORY = ("*/private/*-index-*", "*/private/memories")


def live_a_year(team: Team, threads: int) -> list[str]:
    """Return what has gone on growing."""
    team.discord.front.rate_window = 0
    agent = team.add("alpha", idle_sleep="0", budget={"daily_usd": "off", "monthly_usd": "off"}).start()
    agent.model.keep, agent.model.default = 1, say("Noted. " * 30)
    subprocess.run(["git", "init", "--quiet", agent.dirs.workspace / "app"], check=True)
    sizes = []
    for week in range(_WEEKS):
        _work_at_home(agent, week)
        _talk_in_threads(agent, range(threads * week // _WEEKS, threads * (week + 1) // _WEEKS))
        _let_a_week_pass(agent)
        sizes.append(size := _size(agent))
        print(
            f"week {week + 1}: {size['rows of sessions']} sessions, {size['files']} files;",
            ", ".join(f"{name} {size[name] / MIB:.1f} MiB" for name in _SHOWN),
            flush=True,
        )
    return _grown(sizes[_SETTLED_AFTER:][:_WEEKS_COMPARED], sizes[-_WEEKS_COMPARED:])


def _work_at_home(agent: Agent, week: int) -> None:
    command = f"seq {week} 5000 > app/numbers; seq 20000 > $TMPDIR/scratch-{week}; seq 100000"
    agent.model.will(use("Bash", command=command))
    agent.ask("Do this week's work. " + "Some words. " * 150)
    agent.team.discord.command(agent.channel, agent.name, "compact").acknowledged()
    agent.wait_idle()


def _talk_in_threads(agent: Agent, numbers: range) -> None:
    discord = agent.team.discord
    for start in range(0, len(numbers), _AT_ONCE):
        chats = [_new_thread(agent, number) for number in numbers[start : start + _AT_ONCE]]
        for chat_id in chats:
            discord.say(chat_id, f"{agent.mention} A question. " + "Some words. " * 20)
        for chat_id in chats:
            discord.wait_for("Noted.", chat_id)


def _new_thread(agent: Agent, number: int) -> str:
    discord = agent.team.discord
    if number % 10:
        return discord.add_thread(agent.channel, f"thread {number}")
    with discord.backend() as backend:
        thread = backend.create_thread(int(agent.channel), "aside", int(discord.owner), type=_PRIVATE_THREAD)
        for member in (discord.owner, agent.id):
            backend.add_thread_member(thread.id, int(member))
    return str(thread.id)


def _let_a_week_pass(agent: Agent) -> None:
    team = agent.team
    agent.wait_idle()
    until(lambda: agent.status()["state"] == "asleep")
    team.advance(7 * DAY)
    due = "SELECT count(*) FROM timers WHERE due_at <= ?"
    until(lambda: not _query(agent, due, team.now)[0][0] and not descendants(agent.pid), timeout=600)


def _query(agent: Agent, sql: str, *parameters: object) -> list[tuple]:
    with closing(sqlite3.connect(agent.dirs.database)) as db:
        return db.execute(sql, parameters).fetchall()


def _size(agent: Agent) -> dict[str, float]:
    state = agent.team.paths.state
    pages = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1"
    pruned = {name: size for name, size in _query(agent, pages) if not name.startswith(_OUTLASTS_THE_YEAR)}
    transcripts = agent.dirs.home.glob(".claude/projects/*/*.jsonl")
    home = max(transcripts, key=lambda path: path.stat().st_size)
    apart = [state / "memory", home, *agent.dirs.private.glob("state.db*")]
    apart += [path for pattern in _OF_MEMORY for path in (state / "agents").glob(pattern)]
    return {
        "database": _query(agent, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[
            0
        ][0],
        "transcript": home.stat().st_size,
        "pruned tables": sum(pruned.values()),
        "folders": _bytes(state) - sum(map(_bytes, apart)),
        "files": sum(not any(map(path.is_relative_to, apart)) for path in state.rglob("*")),
        "bytes of settings": _query(agent, "SELECT total(length(key) + length(value)) FROM settings")[0][0],
        **{f"rows of {name}": _query(agent, f'SELECT count(*) FROM "{name}"')[0][0] for name in pruned},
    }


def _bytes(path: Path) -> int:
    return measure([str(path)])["bytes"] if path.is_dir() else os.lstat(path).st_blocks * 512


def _grown(early: list[dict[str, float]], late: list[dict[str, float]]) -> list[str]:
    """The home channel's transcript grows until it is shortened, so it is held against its own bound."""
    problems = []
    for name in early[0].keys() - {"database", "transcript"}:
        before, after = (mean(size[name] for size in weeks) for weeks in (early, late))
        if after > before * _MOST_GROWTH + 10:
            problems.append(f"{name} grew from {before:,.0f} to {after:,.0f}")
    if (longest := max(size["transcript"] for size in late)) > LONGEST_TRANSCRIPT + MIB:
        problems.append(f"the home channel's transcript reached {longest / MIB:.1f} MiB")
    return sorted(problems)
