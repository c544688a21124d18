"""What needs a person, worked out from the agents' overviews."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from counsel.core.costs import dollars
from counsel.core.types import Json

# The other holds end by themselves, or have a line of their own.
_FOR_A_PERSON = ("outage", "bot turns", "takeover")
# These stop all of an agent's work, and a request stops only one turn.
_MOST_URGENT = ("problem", "stranded", "budget", "hold", "pause")


@dataclass(frozen=True)
class Need:
    agent: str
    kind: str  # one of _MOST_URGENT, or request, host, proposal or failed
    id: str  # the same for as long as it is the same need, whatever its text
    text: str
    since: float | None = None
    data: Json = field(default_factory=dict)


def needs(agents: list[Json]) -> list[Need]:
    """Problems come first, and then what has waited longest. Every agent reports the team's budget."""
    found = {need.id: need for agent in agents for need in _needs_of(agent)}

    def place(need: Need) -> tuple[int, bool, float]:
        return (*_MOST_URGENT, need.kind).index(need.kind), need.since is None, need.since or 0

    return sorted(found.values(), key=place)


def _needs_of(agent: Json) -> Iterator[Need]:
    name = agent["name"]
    for problem in agent["problems"]:
        gist = "".join(filter(str.isalpha, problem.partition(" for ")[0]))  # without how long it has lasted
        yield Need(name, "problem", f"{name}-problem-{zlib.crc32(gist.encode())}", problem)
    if not agent["is_up"]:
        for request in agent.get("stranded", ()):
            text = f"Cannot be answered until {name} is back: {request['what']}"
            yield Need(name, "stranded", request["id"], text, request["since"])
        return
    for request in agent.get("requests") or agent["approvals"]:
        yield Need(name, "request", request["id"], request["what"], request["since"], request)
    for host in sorted(agent["hosts"], key=lambda host: (host["host"], host["port"])):
        address = f"{host['host']}:{host['port']}"
        why = "it is a private address" if host["reason"] == "private" else "it is not listed"
        text = f"Its shell was refused {address}, because {why}"
        yield Need(name, "host", f"{name}-{address}", text, data={"address": address})
    for skill in agent["proposals"]:
        what = "a new skill" if skill["is_new"] else "a change to the skill"
        yield Need(name, "proposal", skill["id"], f"Proposes {what}: {skill['name']}", skill["since"], skill)
    for cap in agent["budgets"]:
        if cap["spent"] >= cap["limit"]:
            whose, owner = ("The team’s", "") if cap["scope"] == "team" else ("Its", name)
            standing = f"{dollars(cap['spent'])} of {dollars(cap['limit'])}"
            text = f"{whose} {cap['period']} budget is used up: {standing}"
            yield Need(name, "budget", f"{owner}-{cap['key']}", text, data=cap)
    if agent["paused"] and agent["queue"]:
        yield Need(name, "pause", f"{name}-pause", f"Paused, with {agent['queue']} waiting")
    for hold in agent["holds"]:
        if hold["check"] in _FOR_A_PERSON:
            text = f"Messages are held: {hold['reason']}"
            yield Need(name, "hold", f"{name}-{hold['check'].replace(' ', '-')}", text, data=hold)
    if agent["failed"]:
        yield Need(name, "failed", f"{name}-failed", f"Set aside after failing: {agent['failed']}")
