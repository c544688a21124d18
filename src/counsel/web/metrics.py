"""The agents' views as Prometheus text. Labels are agents' names, and words from Counsel's own code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from counsel.core.sources import Source
from counsel.core.types import Json

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_GAUGES: dict[str, tuple[str, Callable[[Json], float]]] = {
    "working": ("Whether a turn is running.", lambda agent: agent["state"] == "working"),
    "paused": ("Whether the agent is paused.", lambda agent: bool(agent["paused"])),
    "halted": ("Whether the team is halted.", lambda agent: bool(agent["halted"])),
    "discord_connected": ("Whether Discord's gateway is connected.", lambda a: a["discord"]["connected"]),
    "queue_depth": ("Wakes that wait for a turn.", lambda agent: agent["queue"]),
    "queue_oldest_seconds": ("How long the oldest has waited.", lambda a: a["oldest_waiting_seconds"] or 0),
    "queue_failed": ("Wakes that were set aside, and can be retried.", lambda agent: agent["failed"]),
    "unsent_posts": ("Messages that wait to be posted.", lambda agent: agent["unsent"]),
    "open_requests": ("Approvals and questions that wait for a person.", lambda a: len(a["approvals"])),
    "spend_today_usd": ("Spent today, in dollars.", lambda agent: agent["spend"]["today_usd"]),
    "spend_month_usd": ("Spent this month, in dollars.", lambda agent: agent["spend"]["month_usd"]),
}
# The launcher's name for each, and then the metric's name, help and labels.
_COUNTERS = {
    "turns": ("turns", "Turns that ended.", ["cause", "outcome"]),
    "wakes": ("wakes", "Messages, events and other wakes that were settled.", ["cause", "state"]),
    "refusals": ("refusals", "Messages of unlisted people, posts and hosts that were refused.", ["kind"]),
    "spend": ("spend_usd", "Spent, in dollars.", ["cause"]),
    "tokens": ("tokens", "Tokens of the model's requests.", ["kind"]),
}
# These begin at 0, since Prometheus sees no increase in a series' first value.
_FROM_THE_START = {
    "turns": [
        *(["person", outcome] for outcome in ("done", "stopped")),
        *([source.cause, outcome] for source in Source for outcome in ("failed", "cut off")),  # for the alert
    ],
    "wakes": [[cause, state] for cause in ("person", "event") for state in ("done", "failed", "dropped")],
    "refusals": [["message"], ["post"], ["host"]],
    "spend": [["person"]],
    "tokens": [["input"], ["output"], ["cache_read"], ["cache_write"], ["cache_write_1h"]],
}


def exposition(agents: list[Json]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Team(agents))
    return generate_latest(registry)


@dataclass(eq=False)
class _Team(Collector):
    agents: list[Json]

    def collect(self) -> Iterator[Metric]:
        yield _gauge("up", "Whether the launcher answers.", self.agents, lambda agent: agent["is_up"])
        yield _gauge("healthy", "As in `counselctl status`.", self.agents, lambda agent: agent["healthy"])
        running = [agent for agent in self.agents if "counters" in agent]
        for name, (about, read) in _GAUGES.items():
            yield _gauge(name, about, running, read)
        yield from _disk(running)
        yield from _budgets(running)
        yield _holds(running)
        yield from _counters(running)
        yield _durations(running)


def _gauge(name: str, about: str, agents: list[Json], read: Callable[[Json], float]) -> Metric:
    family = GaugeMetricFamily(f"counsel_{name}", about, labels=["agent"])
    for agent in agents:
        family.add_metric([agent["name"]], float(read(agent)))
    return family


def _disk(agents: list[Json]) -> Iterator[Metric]:
    for field, about in (
        ("used_bytes", "What the agent's folders held when they were last measured."),
        ("limit_bytes", "The agent's `sandbox.disk`, if it has one."),
        ("free_bytes", "Free space on the disk of the agent's state."),
    ):
        known = [agent for agent in agents if (agent.get("disk") or {}).get(field) is not None]
        family = GaugeMetricFamily(f"counsel_disk_{field}", about, labels=["agent"])
        for agent in known:
            family.add_metric([agent["name"]], agent["disk"][field])
        yield family


def _budgets(agents: list[Json]) -> Iterator[Metric]:
    for field, about in (("limit", "A budget, with any raise."), ("spent", "What counts against a budget.")):
        family = GaugeMetricFamily(f"counsel_budget_{field}_usd", about, labels=["agent", "scope", "period"])
        for agent in agents:
            for cap in agent["budgets"]:
                family.add_metric([agent["name"], cap["scope"], cap["period"]], cap[field])
        yield family


def _holds(agents: list[Json]) -> Metric:
    family = GaugeMetricFamily(
        "counsel_held", "1 for each check that holds a wake.", labels=["agent", "check"]
    )
    for agent in agents:
        for hold in agent["holds"]:
            family.add_metric([agent["name"], hold["check"]], 1)
    return family


def _counters(agents: list[Json]) -> Iterator[Metric]:
    for key, (name, about, labels) in _COUNTERS.items():
        family = CounterMetricFamily(f"counsel_{name}", about, labels=["agent", *labels])
        for agent in agents:
            series = {tuple(values): 0.0 for values in _FROM_THE_START[key]}
            series |= {tuple(values): total for values, total in agent["counters"].get(key, ())}
            for values, total in series.items():
                family.add_metric([agent["name"], *values], total)
        yield family


def _durations(agents: list[Json]) -> Metric:
    family = HistogramMetricFamily("counsel_turn_duration_seconds", "How long turns took.", labels=["agent"])
    for agent in agents:
        counts = {bound: count for (bound,), count in agent["counters"]["turn_durations"]}
        seconds = sum(total for _, total in agent["counters"].get("turn_seconds", ()))
        family.add_metric(
            [agent["name"]], list(zip(counts, accumulate(counts.values()), strict=True)), seconds
        )
    return family
