import pytest

from counsel.testing.prompt_cache import PromptCache


@pytest.fixture
def billed(team):
    """Starts an agent whose model keeps a prompt cache."""

    def start(**keys):
        agent = team.add("alpha", **keys)
        agent.model.cache = PromptCache(lambda: team.now)
        return agent.start()

    return start
