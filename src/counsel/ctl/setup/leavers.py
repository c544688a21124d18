"""What an operator is told after a change that may have taken somebody's access."""

from contextlib import suppress

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.ctl.agents import ask
from counsel.ctl.output import say


def may_have_left(old: Config, new: Config) -> bool:
    def ways_in(config: Config) -> set[str]:
        policy = config.policy
        return {*policy.owners, *policy.users, *policy.roles, config.agent.allow.dms}

    return not ways_in(old) <= ways_in(new)


def say_what_ended(name: str) -> None:
    with suppress(CounselError):  # the agent ends the work whether or not it can report it here
        for person, work in ask(name, "ended_work").items():
            say(f"{name} has ended this work of {person}: {', '.join(work)}.")
