"""Agents that talk to each other: who is on the team, hand-offs, and the cap on it all."""

import re
from collections.abc import Iterator

from counsel.config.load import Config
from counsel.features.team.teamwork import absences, handoff_askers, handoffs, loop_cap, mentions, standing
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    for part in (mentions, handoffs, handoff_askers, loop_cap, absences, standing):
        part.setup(runtime)


def check(config: Config) -> Iterator[str]:
    local = {mate.name: mate.bot_id for mate in config.local_teammates} | {config.name: config.agent.bot_id}
    for name, mate in config.agent.teammates.items():
        place = config.where("teammates", name)
        if not re.fullmatch(r"\w[\w-]{0,31}", name) or name in ("everyone", "here"):
            yield f"{place}: this cannot follow an @. Use up to 32 letters, digits, - and _."
        elif local.get(name, mate.bot_id) != mate.bot_id:
            yield f"{place}: an agent on this host has that name and another bot. Choose another name."
