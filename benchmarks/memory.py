"""How `recall` and `remember` fare in a large memory: python -m benchmarks.memory [ENTRIES]

The entries are generated, with words as unevenly frequent as in prose, and all are shared facts.
Writes to the large memory and to an empty one take turns, so that both meet the same load.
"""

import json
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path

from benchmarks.gauges import Stopwatch, mebibytes
from counsel.features.team.memory import archive, layout
from counsel.features.team.memory.entries import stamp_time, stamped
from counsel.features.team.memory.store import Author, Memory
from counsel.testing import Team

WORDS = [f"w{number}x" for number in range(30_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
SAMPLES = 100
# Nearly every entry has these, which is the worst case for ranking.
COMMONEST = [WORDS[0], " ".join(WORDS[:3]), " ".join(WORDS[:30]), "東京", "東"]


def sentence(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=length))


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return round((time.perf_counter() - started) * 1000, 1)


def memory_in(folder: Path) -> Memory:
    (folder / "memory").mkdir(parents=True)
    return Memory(folder / "memory", folder / "index.db", mask=lambda text: text, is_shared=True)


def fill(memory: Memory, entries: int, chance: random.Random) -> None:
    """Ends with the shared file near its largest, which is the worst case for a write."""

    def line(number: int) -> str:
        text = sentence(chance, 18) + " 東京の天気" * (number % 10 == 0)
        return stamped(f"m{number:010x}", "beta", stamp_time(1.7e9 + 60 * number), text).source

    shared = memory.root / layout.SHARED
    last = min(entries, archive.LARGEST_FILE // 2 // 220)
    for numbers in (range(entries - last), range(entries - last, entries)):
        with shared.open("a", encoding="utf-8") as file:
            file.writelines(map(line, numbers))
        memory.tidy("alpha", journal_after=0)


def launcher_rss(memory: Memory, chance: random.Random) -> float:
    """Of a real launcher that has indexed this memory, and has read and written it."""
    with tempfile.TemporaryDirectory() as home, Team(Path(home), forked=False) as team:
        shutil.copytree(memory.root, team.paths.memory)
        agent = team.add("alpha").start()
        for _ in range(10):
            agent.call("remember", text=sentence(chance, 18), scope="shared")
            agent.call("recall", query=sentence(chance, 4))
        return mebibytes(agent.pid)


def reply_times(team: Team, entries: int = 10_000, blocks: int = 30) -> tuple[float, float]:
    """Return the median seconds to a reply, without and with the entries that bear on the message.

    One session gets all the messages, so both sides have the same context. The feature is turned on and
    off after every six, and the first of those is not counted.
    """
    chance = random.Random(1)
    team.paths.memory.mkdir(parents=True, exist_ok=True)
    fill(Memory(team.paths.memory, team.home / "index.db", str), entries, chance)
    team.discord.front.rate_window = 0
    agent, stopwatch = team.add("alpha").start(), Stopwatch(team.discord)
    agent.model.keep = 1
    agent.call("recall", query="index")
    times: dict[bool, list[float]] = {False: [], True: []}
    for block in range(blocks):
        is_on = block % 4 in (1, 2)
        agent.configure(hooks={"session_start": is_on})
        agent.reload()
        for number in range(6):
            took = stopwatch.round_trip(agent.channel, f"{sentence(chance, 12)} {block}.{number}")
            times[is_on] += [took] if number else []
            agent.wait_idle()
    if "may bear on" not in agent.model.requests[-1].text:
        raise RuntimeError("No entry came with a message.")
    return statistics.median(times[False]), statistics.median(times[True])


def measure(entries: int) -> dict[str, float]:
    """Times are in milliseconds."""
    chance, alpha = random.Random(1), Author("alpha")
    with tempfile.TemporaryDirectory() as folder:
        empty, full = memory_in(Path(folder, "empty")), memory_in(Path(folder, "full"))
        fill(full, entries, chance)
        rss = launcher_rss(full, chance)
        rebuild = milliseconds(full.index.refresh)
        writes: dict[Memory, list[float]] = {empty: [], full: []}
        after_a_write = []
        for _ in range(SAMPLES):
            for memory, times in writes.items():
                times.append(milliseconds(partial(memory.remember, alpha, sentence(chance, 18), "shared")))
            after_a_write.append(milliseconds(partial(full.recall, sentence(chance, 4))))
        queries = [sentence(chance, chance.randint(1, 8)) for _ in range(SAMPLES)]
        recalls = [milliseconds(partial(full.recall, query)) for query in queries]
        worst = max(
            statistics.median(milliseconds(partial(full.recall, query)) for _ in range(5))
            for query in COMMONEST
        )
    when_empty, when_full = map(statistics.median, writes.values())
    figures = {
        "entries": entries,
        "recall_p50_ms": statistics.median(recalls),
        "recall_p95_ms": statistics.quantiles(recalls, n=20)[-1],
        "recall_commonest_words_ms": worst,
        "recall_after_a_write_p50_ms": statistics.median(after_a_write),
        "remember_empty_p50_ms": when_empty,
        "remember_full_p50_ms": when_full,
        "remember_ratio": when_full / when_empty,
        "index_rebuild_ms": rebuild,
        "rss_mib": rss,
    }
    return {name: round(value, 2) for name, value in figures.items()}


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]) if sys.argv[1:] else 100_000), indent=2))
