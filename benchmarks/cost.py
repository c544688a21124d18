"""Replays weeks of use through Counsel and through the floor, and compares their simulated bills."""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import chart, weeks
from benchmarks.replay import bill_counsel, bill_floor


class Week(NamedTuple):
    title: str
    errands: Callable[[int, int], list[weeks.Errand]]
    target: float  # of the floor's bill
    schedule: dict[str, str] | None = None  # more arguments of the schedule that makes its checks


WEEKS = {
    "chat": Week("chat in eight sittings a day", weeks.chat, 0.45),
    "spread": Week("the same, spread over seven chats", weeks.spread, 0.37),
    "checks": Week("and a check every 30 min", weeks.chat_and_checks, 0.25, {}),
    "if": Week("the check behind if", weeks.chat_and_checks, 0.15, {"if": "test -s alarm && cat alarm"}),
    "seldom": Week("two messages a day", weeks.two_a_day, 1.0),
    "coding": Week("four hours of coding", weeks.coding, 1.05),
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WEEKS, default=list(WEEKS))
    parser.add_argument("--days", type=int, choices=range(1, 29), default=7, metavar="N", help="default: 7")
    parser.add_argument("--seed", type=int, default=101, help="the defaults were tuned on seed 1 alone")
    parser.add_argument("--jobs", type=int, choices=range(1, 10), default=2, metavar="N", help="default: 2")
    parser.add_argument("--chart", type=Path, help="draw the bills into this SVG file")
    return parser.parse_args()


def main() -> None:
    options, pairs = _options(), {}
    days, chosen = options.days, [WEEKS[name] for name in options.only]
    print(f"A simulated bill, in dollars a day, over {days} day(s) of seed {options.seed}.\n")
    print("| | Counsel | floor | ratio | target | | from the cache | compactions |\n" + "|---" * 8 + "|")
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        floors, runs = {}, []
        for week in chosen:
            errands = week.errands(options.seed, days)
            runs.append(pool.submit(bill_counsel, errands, days, week.schedule))
            if week.errands not in floors:
                floors[week.errands] = pool.submit(bill_floor, errands, days)
        for week, run in zip(chosen, runs, strict=True):
            ours, floor = run.result(), floors[week.errands].result()
            ratio = ours.usd / floor.usd
            cells = (
                *(week.title, f"${ours.usd / days:.2f}", f"${floor.usd / days:.2f}", f"{ratio:.2f}"),
                *(week.target, "met" if ratio <= week.target else "missed"),
                f"{ours.hit_rate:.0%}; floor {floor.hit_rate:.0%}",
                f"{ours.compactions}; floor {floor.compactions}",
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            pairs[week.title] = (100 * ours.usd / days, 100 * floor.usd / days, "¢ a day")
    print(f"\n{chart.as_text(pairs)}")
    if options.chart:
        options.chart.write_text(chart.draw(pairs), "utf-8")


if __name__ == "__main__":
    main()
