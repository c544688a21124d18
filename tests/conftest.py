import signal

import pytest
from hypothesis import HealthCheck, settings

from counsel.testing import Agent, Team
from counsel.testing.team import can_isolate
from tests.clock import move_to

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def skip_modes_that_the_host_cannot_enforce(monkeypatch):
    configure = Agent.configure

    def configure_or_skip(agent, **keys):
        if keys.get("network", {}).get("mode", "open") != "open":
            pytest.skip("needs user namespaces")
        configure(agent, **keys)

    if not can_isolate():
        monkeypatch.setattr(Agent, "configure", configure_or_skip)


@pytest.fixture
def platform_name():
    """A folder or a module overrides this to run its tests on Slack."""
    return "discord"


@pytest.fixture
def team(tmp_path, platform_name):
    with Team(tmp_path, **({} if platform_name == "discord" else {"platform": platform_name})) as team:
        team.chat.front.rate_window = 0.05
        yield team
        for agent in team.agents.values():
            print(agent.log)  # pytest shows it when the test fails
        assert not [name for name, agent in team.agents.items() if "Traceback" in agent.log]


@pytest.fixture
def at_noon(team):
    """For a test that counts on one day's spend: a real midnight would begin a new day inside it."""
    move_to(team, 12)


@pytest.fixture
def discord(team):
    return team.chat


@pytest.fixture
def alpha(team):
    """A running agent with the default config."""
    return team.add("alpha").start()
