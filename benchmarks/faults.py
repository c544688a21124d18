"""The faults that `make chaos` and `make soak` inject. Each takes the agent that it strikes."""

import os
import random
import signal
from collections.abc import Callable
from contextlib import suppress

from counsel.testing import Agent, fail

Strike = Callable[[Agent, random.Random], None]
_POSTS = ("POST", "/channels/*/messages")


def kill_launcher(agent: Agent, _: random.Random) -> None:
    agent.kill()


def stop_launcher(agent: Agent, _: random.Random) -> None:
    agent.stop()


def kill_claude(agent: Agent, _: random.Random) -> None:
    for pid in agent.claude_pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def drop_gateway(agent: Agent, dice: random.Random) -> None:
    agent.team.chat.drop_gateway(agent.name, resumable=dice.random() < 0.3)


def lose_answer(agent: Agent, _: random.Random) -> None:
    agent.team.chat.fail(*_POSTS, None, bot=agent.name)


def rate_limit(agent: Agent, dice: random.Random) -> None:
    agent.team.chat.fail("*", "/channels/*", 429, times=dice.randint(1, 3), bot=agent.name)


def server_error(agent: Agent, dice: random.Random) -> None:
    method, path = dice.choice([_POSTS, ("GET", "/channels/*")])
    agent.team.chat.fail(method, path, dice.choice([500, 502, 503]), bot=agent.name)


def api_error(agent: Agent, dice: random.Random) -> None:
    errors = [(429, "rate_limit_error"), (500, "api_error"), (529, "overloaded_error")]
    agent.model.will(*[fail(*dice.choice(errors))] * dice.randint(1, 3))


def warn_of_disconnect(agent: Agent, _: random.Random) -> None:
    agent.team.chat.warn(agent.name)


def lose_acknowledgements(agent: Agent, dice: random.Random) -> None:
    agent.team.chat.sockets.acks_to_lose += dice.randint(1, 5)


def error_with_status_200(agent: Agent, dice: random.Random) -> None:
    agent.team.chat.fail("*", dice.choice(["chat.*", "conversations.*"]), 200, bot=agent.name)


ONLY_ON_SLACK: list[Strike] = [warn_of_disconnect, lose_acknowledgements, error_with_status_200]
PASSING: list[Strike] = [kill_claude, drop_gateway, lose_answer, rate_limit, server_error, api_error]
ALL: list[Strike] = [kill_launcher, stop_launcher, *PASSING]
