"""How much `recall` finds, and how fast with its model. `counselctl models fetch recall` must have run.

    python -m benchmarks.recall evidence FILE [--model NAME | --words-only] [--cache FOLDER]
    python -m benchmarks.recall speed [ENTRIES] [--model NAME]

FILE is LoCoMo's own `locomo10.json`, or has this form:

    {"conversations": [{"turns": [[ID, TEXT]], "questions": [{"question", "evidence": [ID], "category"}]}]}

Each conversation gets a memory of its own, with one entry for each turn. A question is the query, and its
score is the share of its evidence that is among the first ten hits.
"""

import json
import os
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from benchmarks.gauges import mebibytes, percentile
from benchmarks.memory import SAMPLES, fill, memory_in, milliseconds, sentence
from counsel.config.paths import Paths
from counsel.core import small_words
from counsel.core.types import Json
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import stamp_time, stamped
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.store import Memory
from counsel.models import catalogue
from counsel.models.model import REVISION_FILE
from counsel.testing import Agent, Team
from counsel.testing.processes import descendants

CATEGORIES = {1: "several turns", 2: "time", 3: "inference", 4: "one turn"}


@click.group(help=__doc__)
def main() -> None:
    pass


def meaning_by(model: str | None, scratch: str) -> Meaning:
    meaning = Meaning(Paths.find(), model, Path(scratch))
    if lack := meaning.model.lack(Paths.find()):
        raise click.ClickException(f"Cannot search by meaning: {lack[0]}. Run: {lack[1]}")
    return meaning


def conversations_in(file: Path) -> Iterator[Json]:
    data = json.loads(file.read_bytes())
    if isinstance(data, dict):
        yield from data["conversations"]
        return
    for sample in data:
        sessions = (
            turns for key, turns in sample["conversation"].items() if re.fullmatch(r"session_\d+", key)
        )
        turns = [(turn["dia_id"], f"{turn['speaker']}: {turn['text']}") for each in sessions for turn in each]
        yield {"turns": turns, "questions": [each for each in sample["qa"] if each["category"] in CATEGORIES]}


def shares(conversation: Json, folder: Path, meaning: Meaning | None) -> Iterator[tuple[int, float, float]]:
    """Yield each question's category, its score, and the milliseconds of its search."""
    (folder / "memory").mkdir(parents=True, exist_ok=True)
    memory = Memory(folder / "memory", folder / "index.db", mask=str)
    entries = {
        name: stamped(f"m{number:010x}", "alpha", stamp_time(1.7e9 + 60 * number), text.strip())
        for number, (name, text) in enumerate(conversation["turns"])
    }
    (memory.root / layout.SHARED).write_text("".join(entry.source for entry in entries.values()), "utf-8")
    if meaning:
        memory.use(meaning)
    while memory.index.backlog():
        memory.index.embed_some()
    for question in conversation["questions"]:
        if evidence := {entries[name].id for name in question["evidence"] if name in entries}:
            began = time.perf_counter()
            found = {hit.id for hit in memory.recall(question["question"], 10)}
            took = (time.perf_counter() - began) * 1000
            if meaning and meaning.error:
                raise click.ClickException(meaning.error)
            yield question["category"], len(found & evidence) / len(evidence), took


def found_in(file: Path, meaning: Meaning | None, folder: Path) -> tuple[dict[str, list[float]], list[float]]:
    """Return the questions' scores by group, and the milliseconds of each search."""
    scores: dict[str, list[float]] = defaultdict(list)
    times = []
    for number, conversation in enumerate(conversations_in(file), 1):
        for category, share, took in shares(conversation, folder / str(number), meaning):
            kind = f"category {category} ({CATEGORIES.get(category, 'other')})"
            times.append(took)
            for group in (kind, f"conversation {number}", "overall"):
                scores[group].append(share)
    return scores, times


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model")
@click.option("--words-only", is_flag=True)
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the vectors here.")
def evidence(file: Path, model: str | None, words_only: bool, cache: Path | None) -> None:
    """Print the share of the evidence that is in the first ten hits, by category."""
    with tempfile.TemporaryDirectory() as scratch:
        meaning = None if words_only else meaning_by(model, scratch)
        scores, times = found_in(file, meaning, cache or Path(scratch))
    for group, values in sorted(scores.items()):
        click.echo(f"{group:<28}{statistics.mean(values):.3f}  {len(values):>5} questions")
    click.echo(f"a search takes {statistics.median(times):.0f} ms, and {percentile(times, 95):.0f} ms at p95")


def fetch_models(paths: Paths) -> None:
    """Link the models from Hugging Face's cache into a scratch team. The first use downloads them."""
    from huggingface_hub import hf_hub_download

    for model in (catalogue.find("recall"), *catalogue.additions("recall")):
        (folder := model.folder(paths)).mkdir(parents=True)
        for file in model.files:
            (folder / file).symlink_to(hf_hub_download(model.repository, file, revision=model.revision))
        (folder / REVISION_FILE).write_text(model.revision)


def indexing(team: Team, agents: int, entries: int = 200) -> dict[str, float]:
    """What it takes until so many running agents can search a new file by meaning."""
    fetch_models(team.paths)
    running = [team.add(f"agent{number}") for number in range(agents)]
    team.start()
    chance = random.Random(1)
    lines = (" ".join(chance.choices(sorted(small_words.ENGLISH), k=25)) for _ in range(entries))
    (team.paths.memory / "facts.md").write_text("".join(f"- {line}\n" for line in lines))
    began = time.perf_counter()

    def catch_up(agent: Agent) -> None:
        while agent.control("memory", operation="index", arguments={}):
            pass

    with ThreadPoolExecutor(agents) as pool:
        list(pool.map(catch_up, running))
    seconds = time.perf_counter() - began
    below = (pid for agent in running for pid in descendants(agent.pid))
    workers = [pid for pid in below if b"counsel.models" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    return {
        "seconds": seconds,
        "cpu_seconds": sum(map(cpu_seconds, workers)),
        "processes": len(workers),
        "mebibytes": sum(map(mebibytes, workers)),
    }


def cpu_seconds(pid: int) -> float:
    """With those of its threads that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def invent_vectors(memory: Memory, meaning: Meaning, chance: random.Random) -> None:
    """Give each entry one real vector, with its numbers rotated and its signs flipped at random.

    A search compares the query with every vector, so their values do not change its time.
    """
    import numpy as np

    real = np.frombuffer(meaning.embed(["The staging database is on port 5433."])[0], np.int8)
    numbers = np.random.default_rng(chance.getrandbits(32))
    with closing(sqlite3.connect(memory.index.path)) as db, db:
        for (row,) in db.execute("SELECT row FROM entries").fetchall():
            vector = np.roll(real, row) * numbers.choice(np.array([-1, 1], np.int8), len(real))
            db.execute("INSERT INTO vectors VALUES (?1, ?1, '', ?2)", [row, vector.tobytes()])
        db.execute("UPDATE entries SET vector = row")


def processor_time(meaning: Meaning) -> float:
    """In milliseconds, of this process and the worker. Other work on the host hardly changes it."""
    return (time.process_time() + cpu_seconds(meaning.worker.pid)) * 1000


@main.command()
@click.argument("entries", default=100_000)
@click.option("--model")
def speed(entries: int, model: str | None) -> None:
    """Time searches in a large memory of generated entries. The model really reads each query."""
    with tempfile.TemporaryDirectory() as folder:
        chance, meaning = random.Random(1), meaning_by(model, folder)
        memory = memory_in(Path(folder))
        fill(memory, entries, chance)
        memory.use(meaning)
        memory.index.backlog()
        invent_vectors(memory, meaning, chance)
        memory.notice_edits()
        meaning.worker.close()
        first = milliseconds(partial(memory.recall, sentence(chance, 4)))
        queries = [sentence(chance, chance.randint(1, 8)) for _ in range(2 * SAMPLES)]
        times, work = [], []
        for query in queries:
            before = processor_time(meaning)
            times.append(milliseconds(partial(memory.recall, query)))
            work.append(processor_time(meaning) - before)
        if meaning.error or memory.index.backlog() or not meaning.worker.pid:
            raise click.ClickException(f"The searches did not go by meaning. {meaning.error or ''}")
        figures = {
            "entries": entries,
            "recall_p50_ms": statistics.median(times),
            "recall_p95_ms": statistics.quantiles(times, n=20)[-1],
            "recall_cpu_p50_ms": statistics.median(work),
            "recall_cpu_p95_ms": statistics.quantiles(work, n=20)[-1],
            "recall_that_loads_the_model_ms": first,
            "worker_mib": mebibytes(meaning.worker.pid),
        }
    click.echo(json.dumps({name: round(value, 1) for name, value in figures.items()}, indent=2))


if __name__ == "__main__":
    main()
