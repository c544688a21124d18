"""Sets the demo's team up in a scratch folder, and takes all of it down again."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from counsel.claude.spec import MCP_PREFIX
from counsel.config.credentials import ANTHROPIC_KEY, clean_token
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.demo.screen import Screen
from counsel.ctl.demo.script import ENGINEER, GOAL_FILE, LEAD, answer
from counsel.testing import Agent, Team, until

LIVE_BUDGET_USD = 5
COLLEAGUE = "ivan"
_NETWORK = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def key_from_environment() -> str:
    if not (key := os.environ.get("ANTHROPIC_API_KEY", "").strip()):
        raise CounselError("--live needs ANTHROPIC_API_KEY. Export it, or leave out --live.")
    return clean_token(key, "ANTHROPIC_API_KEY")


@contextmanager
def running_team(screen: Screen, key: str | None, *, sandbox: bool, platform: str) -> Iterator[Team]:
    """With a key the model is the real one."""
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="counsel-demo-"))
        team = stack.enter_context(Team(Path(home), forked=False, platform=platform))
        stack.callback(_stop, team)
        colleague = team.chat.add_person(COLLEAGUE)
        team.configure(people={colleague: {"powers": "report"}})
        allowed = [f"{MCP_PREFIX}schedule_create", f"{MCP_PREFIX}goal_set", f"Edit({GOAL_FILE})"]
        keys: Json = {
            "allow": {"users": [colleague]},
            "sandbox": {"enabled": sandbox},
            "permissions": {"mode": "ask", "ask": ["Bash"], "allow": allowed},
            # No turn waits for a click, so an open request never holds up the next line.
            "approval_wait": "0s",
            "reactions": False,
        }
        if key:
            team.write(f"credentials/team/{ANTHROPIC_KEY}", key)
            team.configure(budget={"daily_usd": LIVE_BUDGET_USD})
            team.env |= {name: os.environ[name] for name in _NETWORK if name in os.environ}
            keys["env"] = {"ANTHROPIC_BASE_URL": os.environ.get("ANTHROPIC_BASE_URL") or None}
        for name in (LEAD, ENGINEER):
            script = team.add(name, persona=name, **keys).model
            script.default, script.keep = answer, 1
        with screen.busy(lambda: "Starting lead and engineer"):
            start(*team.agents.values())
        yield team


def start(*agents: Agent) -> None:
    for agent in [agent.launch() for agent in agents]:
        try:
            agent.wait_ready()
        except (AssertionError, TimeoutError):
            raise CounselError(f"{agent.name} did not start. Its log ends:\n{log_tail(agent)}") from None


def log_tail(agent: Agent) -> str:
    return "\n".join(agent.log.splitlines()[-15:])


def _stop(team: Team) -> None:
    """A launcher that stops cleanly collects its children. The team kills one that takes too long."""
    for ending in _ENDINGS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(ending, signal.SIG_IGN)
    running = [agent for agent in team.agents.values() if agent.is_running]
    for agent in running:
        os.kill(agent.pid, signal.SIGTERM)
    with suppress(TimeoutError):
        until(lambda: not any(agent.is_running for agent in running), "the agents to stop", timeout=10)
