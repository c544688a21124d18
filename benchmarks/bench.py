"""Measures Counsel against its targets, beside the least bridge that answers a message."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks import (
    chart,
    chats,
    dashboard,
    legs,
    memory,
    platforms,
    proxy,
    recall,
    registry,
    scale,
    snapshots,
)
from benchmarks.duel import Duel
from benchmarks.gauges import percentile
from counsel.features.team.memory.meaning import Meaning
from counsel.testing import Team

_FLAT = 1.25  # the most that a time or size may grow by, at ten times the entries
_WHY_IT_IS_MISSED = {
    "message to reply, p50": (
        "The launcher does what the floor does not: it stores and claims the message, reacts to it, looks "
        "for changed settings, passes the request through the proxy, books it and stores the reply. No "
        "single one of these stands out in a profile."
    ),
    "message to reply, p99": "As for p50. It is the second slowest of 200, and so varies much.",
    "asleep: RSS": (
        "Nearly all of it is imports, which the floor has too. The first turn adds the proxy's server, and "
        "Python keeps some of the memory that long requests took."
    ),
    "10,000 → 100,000 memories: recall": "Ranking reads each word's whole list of matches.",
    "500 → 5,000 registry entries: save": "It takes about 2 ms, and varies by as much as it differs.",
    "proxy: added to a model request, p50": "The proxy parses each request, and books its usage in SQLite.",
    "first reply after sleep, once typed": (
        "Typing hides the start of Claude's process, but its first turn is still slower than later ones."
    ),
}


class Row(NamedTuple):
    what: str
    figure: str
    target: str
    is_met: bool
    pair: tuple[float, float, str] | None = None  # Counsel, the floor and their unit, for the chart


@contextmanager
def scratch_team(**keys: str) -> Iterator[Team]:
    with (
        tempfile.TemporaryDirectory(prefix="counsel-bench-") as home,
        Team(Path(home), forked=False, **keys) as team,
    ):
        yield team


def beside(what: str, ours: float, floor: float, *, ratio: float = 0, limit: float = 0) -> Row:
    figure = f"{ours * 1000:.0f} ms; floor {floor * 1000:.0f} ms; {ours / floor:.2f} ×"
    target = f"{ratio} × the floor" if ratio else f"{limit} s"
    return Row(what, figure, target, ours <= (limit or ratio * floor), (ours * 1000, floor * 1000, "ms"))


def duel() -> Iterator[Row]:
    with scratch_team() as team:
        sides = Duel(team)
        try:
            starts, cold, typed = sides.starts(9), sides.cold(9), sides.after_typing(9)
            warm, asleep = sides.warm(200), sides.asleep(120)
        finally:
            sides.floor.kill()
    yield beside("message to reply, p50", median(warm.counsel), median(warm.floor), ratio=1.2)
    yield beside("message to reply, p99", percentile(warm.counsel, 99), percentile(warm.floor, 99), ratio=2)
    yield beside("start to ready", median(starts.counsel), median(starts.floor), ratio=1.3)
    yield beside("first reply after sleep", median(cold.counsel), median(cold.floor), limit=0.7)
    ratio = median(typed) / median(warm.counsel)
    figure = f"{median(typed) * 1000:.0f} ms; {ratio:.2f} × a warm one"
    yield Row("first reply after sleep, once typed", figure, "2 × a warm one", ratio <= 2)
    rss, floor = asleep["rss"], asleep["floor_rss"]
    yield Row(
        "asleep: RSS", f"{rss:.0f} MiB; floor {floor:.0f} MiB", "90 MiB", rss <= 90, (rss, floor, "MiB")
    )
    figure = f"{asleep['cpu_percent']:.3f}% of a core; {asleep['calls']} model calls"
    yield Row("asleep: work", figure, "0.1%; none", asleep["cpu_percent"] < 0.1 and not asleep["calls"])


def parts_of_a_turn() -> Iterator[Row]:
    with scratch_team() as team:
        found = legs.of_a_turn(team)
    ours, floor, long = found["counsel"], found["floor"], found["long"]["cpu"]
    for what, key, ratio in (
        ("message to the model's request", "before", 1.2),
        ("from that request to the post", "after", 1.2),
        ("the launcher's CPU for a turn", "cpu", 2.5),
    ):
        yield beside(what, ours[key], floor[key], ratio=ratio)._replace(pair=None)
    figure = f"{long * 1000:.0f} ms; {long / ours['cpu']:.2f} × an early turn's"
    yield Row("the same at 150,000 tokens", figure, "1.5 ×", long <= 1.5 * ours["cpu"])
    with scratch_team() as team:
        yield beside("eight chats at once, beside eight floors", *legs.at_once(team), ratio=1.2)._replace(
            pair=None
        )


def slack() -> Iterator[Row]:
    with scratch_team() as on_discord, scratch_team(platform="slack") as on_slack:
        found = platforms.measure(on_discord, on_slack)
    for what, key, scale_by, unit in (
        ("message to reply, p50", "warm", 1000, "ms"),
        ("first reply in a new thread, p50", "new", 1000, "ms"),
        ("asleep: RSS", "rss", 1, "MiB"),
    ):
        theirs, ours = (median(samples) * scale_by for samples in found[key])
        figure = f"{ours:.0f} {unit}; Discord {theirs:.0f} {unit}; {ours / theirs:.2f} ×"
        yield Row(f"Slack: {what}", figure, "1.1 × Discord", ours <= 1.1 * theirs)


def prompt() -> Iterator[Row]:
    with scratch_team() as team:
        share = scale.share_of_request(team)
    figure = f"{share['bytes']} bytes, about {share['tokens']:.0f} tokens; "
    figure += "byte-stable" if share["is_stable"] else "changes"
    yield Row(
        "own share of a request",
        figure,
        "2,500 tokens; stable",
        share["tokens"] <= 2500 and share["is_stable"],
    )
    with scratch_team() as team:
        size = scale.first_request_bytes(team) / 1024
    yield Row("a first request", f"{size:.1f} KiB", "36 KiB", size <= 36)


def crowd() -> Iterator[Row]:
    with scratch_team() as team:
        found = scale.crowd(team, size=20, busy=5, rounds=60)
    figure = f"{found['answered']} of {found['sent']} answered; p99 {found['p99'] * 1000:.0f} ms; "
    figure += f"RSS {found['rss']:.0f} MiB, PSS {found['pss']:.0f} MiB"
    yield Row("20 agents, 5 busy", figure, "all answered", found["answered"] == found["sent"])


def many_chats() -> Iterator[Row]:
    with scratch_team() as team:
        alone, beside = chats.beside_busy_chats(team)
    figure = f"{beside * 1000:.0f} ms; alone {alone * 1000:.0f} ms; {beside / alone:.2f} ×"
    yield Row("a warm chat beside three busy ones", figure, "1.2 ×", beside <= 1.2 * alone)
    with scratch_team() as team:
        tokens = chats.cached_at_first(team)
    figure = f"{tokens['read']:,} tokens; the prompt and the tools are {tokens['prefix']:,}"
    yield Row("a new chat reads from the cache", figure, "all of those", tokens["read"] >= tokens["prefix"])
    with scratch_team() as team:
        found = chats.asleep_after(team, 500)
    figure = f"one process; {found['before']:.1f} → {found['after']:.1f} MiB"
    is_met = found["answered"] == 500 and found["after"] - found["before"] <= 5
    yield Row("asleep: 1 → 500 chats", figure, "5 MiB more", is_met)


def grown(what: str, before: float, after: float, unit: str) -> Row:
    return Row(what, f"{before:.1f} → {after:.1f} {unit}", f"flat ({_FLAT} ×)", after <= before * _FLAT)


def messages() -> Iterator[Row]:
    with scratch_team() as team:
        few, many = scale.after_messages(team, (1000, 10_000))
    yield grown("1,000 → 10,000 messages: reply", few["p50"] * 1000, many["p50"] * 1000, "ms")
    yield grown("1,000 → 10,000 messages: launcher", few["rss"], many["rss"], "MiB")


def queue() -> Iterator[Row]:
    with scratch_team() as team:
        short, long = scale.cost_of_a_message(team, (200, 4900))
    yield grown("200 → 4,900 waiting: one more message", short * 1000, long * 1000, "ms")


def memories() -> Iterator[Row]:
    few, many = memory.measure(10_000), memory.measure(100_000)
    for what, key, unit in (
        ("remember", "remember_full_p50_ms", "ms"),
        ("recall", "recall_p50_ms", "ms"),
        ("launcher", "rss_mib", "MiB"),
    ):
        yield grown(f"10,000 → 100,000 memories: {what}", few[key], many[key], unit)
    p95, worst = many["recall_p95_ms"], many["recall_commonest_words_ms"]
    figure = f"p95 {p95:.0f} ms; {worst:.0f} ms for the commonest words"
    yield Row("100,000 memories: recall", figure, "50 ms", max(p95, worst) < 50)
    ratio = many["remember_ratio"]
    yield Row("100,000 memories: remember", f"{ratio:.2f} × an empty memory's time", "2 ×", ratio <= 2)


def hints() -> Iterator[Row]:
    with scratch_team() as team:
        without, with_entries = (seconds * 1000 for seconds in memory.reply_times(team))
    figure = f"{with_entries - without:+.1f} ms; {without:.0f} ms without"
    yield Row("10,000 memories: a reply with its entries", figure, "3 ms more", with_entries - without <= 3)


def meaning() -> Iterator[Row]:
    """It downloads the models. LoCoMo is not part of Counsel, so the variable LOCOMO must name its file."""
    found = []
    for agents in (1, 4):
        with scratch_team() as team:
            found.append(recall.indexing(team, agents))
    for what, key, unit in (
        ("time", "seconds", "s"),
        ("the model's work", "cpu_seconds", "s"),
        ("the model's memory", "mebibytes", "MiB"),
    ):
        yield grown(f"1 → 4 agents index 200 entries: {what}", found[0][key], found[1][key], unit)
    if not (file := os.environ.get("LOCOMO")):
        yield Row("LoCoMo: evidence in the first ten hits", "not run; set LOCOMO=FILE", "0.80", is_met=False)
        return
    with scratch_team() as team:
        recall.fetch_models(team.paths)
        scores, times = recall.found_in(Path(file), model := Meaning(team.paths), team.home / "locomo")
        model.worker.close()
    share, p95 = mean(scores["overall"]), percentile(times, 95)
    yield Row("LoCoMo: evidence in the first ten hits", f"{share:.3f}", "0.80", share >= 0.8)
    yield Row("LoCoMo: recall, p95", f"{p95:.0f} ms", "500 ms", p95 < 500)


def entries() -> Iterator[Row]:
    few, many = registry.measure(500), registry.measure(5000)
    for what, key, unit in (
        ("click", "click_ms", "ms"),
        ("trigger", "trigger_ms", "ms"),
        ("save", "save_action_ms", "ms"),
        ("launcher", "rss_mib", "MiB"),
    ):
        yield grown(f"500 → 5,000 registry entries: {what}", few[key], many[key], unit)


def web() -> Iterator[Row]:
    """`python -m benchmarks.dashboard` holds the stalled browser for a whole hour."""
    found = dashboard.measure(minutes=5)
    page, step = found["slowest_page_ms"], found["step_p95_ms"]
    yield Row("dashboard, 100,000 turns: slowest page", f"{page:.0f} ms", "150 ms", page <= 150)
    yield Row("dashboard: a live step, p95", f"{step:.0f} ms", "300 ms", step <= 300)
    yield Row("dashboard: RSS", f"{found['most_mib']:.0f} MiB", "70 MiB", found["most_mib"] <= 70)
    yield grown("dashboard: 5 minutes with a stalled browser", found["first_mib"], found["last_mib"], "MiB")


def proxied() -> Iterator[Row]:
    added, found = proxy.added_milliseconds(), proxy.download()
    speed, grown_by = found["megabytes_a_second"], found["grown_mebibytes"]
    yield Row("proxy: added to a model request, p50", f"{added:.1f} ms", "3 ms", added <= 3)
    yield Row("proxy: a download of 1 GB", f"{speed:.0f} MB/s", "100 MB/s", speed >= 100)
    yield Row("proxy: the launcher's growth meanwhile", f"{grown_by:.1f} MiB", "5 MiB", grown_by <= 5)
    yield Row(
        "proxy: the slowest answer meanwhile",
        f"{found['slowest_answer']:.2f} s",
        "2 s",
        found["slowest_answer"] <= 2,
    )


def review() -> Iterator[Row]:
    for files in (5000, 50_000):
        with scratch_team() as team:
            found = snapshots.measure(team, files)
        figure = f"{found['before'] * 1000:.0f} ms before a turn, {found['after'] * 1000:.0f} ms after it"
        yield Row(f"a snapshot of {files:,} files", figure, "1 s", found["before"] <= 1)
        figure = f"{found['first']:.2f} s; the store has {found['mib']:.1f} MiB"
        yield Row(f"the day's first snapshot of {files:,} files", figure, "5 s", found["first"] <= 5)


PARTS = {
    part.__name__: part
    for part in (
        duel,
        slack,
        parts_of_a_turn,
        proxied,
        prompt,
        many_chats,
        crowd,
        messages,
        queue,
        memories,
        hints,
        meaning,
        entries,
        web,
        review,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--chart", type=Path, help="draw Counsel beside the floor into this SVG file")
    options, rows = parser.parse_args(), []
    print("| | measured | target | |\n|---|---|---|---|")
    for name in options.only:
        for row in PARTS[name]():
            print(
                f"| {row.what} | {row.figure} | {row.target} | {'met' if row.is_met else 'missed'} |",
                flush=True,
            )
            rows.append(row)
    pairs = {row.what: row.pair for row in rows if row.pair}
    print(f"\n{chart.as_text(pairs)}")
    for row in rows:
        if not row.is_met and row.what in _WHY_IT_IS_MISSED:
            print(f"\n{row.what}: {_WHY_IT_IS_MISSED[row.what]}")
    if options.chart:
        options.chart.write_text(chart.draw(pairs), "utf-8")


if __name__ == "__main__":
    main()
