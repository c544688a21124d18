import pytest

from counsel.agent.checks import checked_config
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError


class Folder:
    """A valid config for the agent alpha, which a test then changes."""

    def __init__(self, home):
        self.home, self.paths = home, Paths.under(home)
        self.write("counsel.yaml", "server: 900000000000000001\nowners: [900000000000000100]\n")
        self.write("credentials/agents/alpha/discord-token", "token-of-alpha")
        self.agent("")

    def write(self, name, content):
        path = self.paths.config / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def agent(self, text):
        """`text` begins on line 3."""
        self.write(
            "agents/alpha.yaml", f"bot_id: 900000000000000011\nhome_channel: 900000000000000002\n{text}"
        )
        return self

    def load(self):
        return checked_config(self.paths, "alpha")

    def problems(self):
        with pytest.raises(ConfigError) as caught:
            self.load()
        return [problem.replace(f"{self.paths.config}/", "") for problem in caught.value.problems]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
