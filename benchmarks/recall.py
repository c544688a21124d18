"""How much `recall` finds, and how fast with its model. `counselctl models fetch recall` must have run.

    python -m benchmarks.recall evidence FILE [--model NAME | --words-only] [--cache FOLDER]
    python -m benchmarks.recall speed [ENTRIES] [--model NAME]

FILE is LoCoMo's own `locomo10.json`, or has this form:

    {"conversations": [{"turns": [[ID, TEXT]], "questions": [{"question", "evidence": [ID], "category"}]}]}

Each conversation gets a memory of its own, with one entry for each turn. A question is the query, and its
score is the share of its evidence that is among the first ten hits.
"""

import json
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from benchmarks.gauges import mebibytes
from benchmarks.memory import SAMPLES, fill, memory_in, milliseconds, sentence
from counsel.config.paths import Paths
from counsel.core.types import Json
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import stamp_time, stamped
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.store import Memory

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


def shares(conversation: Json, folder: Path, meaning: Meaning | None) -> Iterator[tuple[int, float]]:
    """Yield each question's category and score."""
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
            found = {hit.id for hit in memory.recall(question["question"], 10)}
            if meaning and meaning.error:
                raise click.ClickException(meaning.error)
            yield question["category"], len(found & evidence) / len(evidence)


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model")
@click.option("--words-only", is_flag=True)
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Keep the vectors here.")
def evidence(file: Path, model: str | None, words_only: bool, cache: Path | None) -> None:
    """Print the share of the evidence that is in the first ten hits, by category."""
    scores: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        meaning = None if words_only else meaning_by(model, scratch)
        for number, conversation in enumerate(conversations_in(file), 1):
            for category, share in shares(conversation, (cache or Path(scratch)) / str(number), meaning):
                kind = f"category {category} ({CATEGORIES.get(category, 'other')})"
                for group in (kind, f"conversation {number}", "overall"):
                    scores[group].append(share)
    for group, values in sorted(scores.items()):
        click.echo(f"{group:<28}{statistics.mean(values):.3f}  {len(values):>5} questions")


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
    worker = int(Path(f"/proc/{meaning.worker.pid}/schedstat").read_text().split()[0])
    return (time.process_time_ns() + worker) / 1e6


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
