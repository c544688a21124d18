"""Gives the command that makes a schedule for each job of OpenClaw or Hermes.

Schedules are in a running agent's database, and each run costs money, so the import creates none.
"""

import re
import shlex
from itertools import chain, count
from typing import Any

from counsel.ctl.importing.settings import dig, is_off, listing, whole
from counsel.ctl.importing.source import Source

FILE = "cron/jobs.json"


def read(source: Source) -> list[Any]:
    return [whole(job) for job in listing(source.json(FILE, list_as="jobs"), "jobs")]


def advice(jobs: list[Any], agent: str) -> list[str]:
    taken: set[str] = set()
    return [_advice_for(job, agent, taken) for job in jobs]


def _advice_for(job: Any, agent: str, taken: set[str]) -> str:
    title = str(dig(job, "name") or dig(job, "id") or "job")
    prompt = dig(job, "prompt") or dig(job, "payload", "message") or dig(job, "payload", "text")
    opening = f"The job {title[:80]!r} in {FILE}"
    if is_off(dig(job, "enabled")) or dig(job, "state") in ("paused", "completed"):
        return f"{opening}: it is turned off."
    if not (prompt and (when := _when(dig(job, "schedule")))):
        return f"{opening}: it has no prompt or no time that Counsel understands. See docs/schedules.md."
    taken.add(key := _free_key(title, taken))
    command = shlex.join(["counselctl", "schedules", agent, "--create", key, *when, "--prompt", str(prompt)])
    rest = [part for part in ("script", "skills", "skill", "model", "deliver", "delivery") if dig(job, part)]
    without = f", without its {' and '.join(rest)}" if rest else ""
    return f"{opening}. Once {agent} runs, this creates it{without}: {command}"


def _free_key(title: str, taken: set[str]) -> str:
    """A schedule replaces an earlier one with the same key."""
    stem = re.sub(r"[^a-z0-9]+", "-", title.lower())[:35].strip("-") or "job"
    return next(key for key in chain([stem], (f"{stem}-{n}" for n in count(2))) if key not in taken)


def _when(schedule: Any) -> list[str]:
    zone = ["--timezone", str(given)] if (given := dig(schedule, "tz")) else []
    if cron := dig(schedule, "expr"):
        return ["--cron", str(cron), *zone]
    if isinstance(minutes := dig(schedule, "minutes"), int):
        return ["--every", f"{minutes}m"]
    if isinstance(milliseconds := dig(schedule, "everyMs"), int):
        return ["--every", f"{milliseconds // 1000}s"]
    return ["--at", str(at), *zone] if (at := dig(schedule, "run_at") or dig(schedule, "at")) else []
