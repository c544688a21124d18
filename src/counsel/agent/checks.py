"""The one validation behind a start, a reload and `counselctl check`."""

from counsel import features
from counsel.config.credentials import CHAT_TOKENS
from counsel.config.load import Config, load_config
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError
from counsel.shell import sandbox


def checked_config(paths: Paths, name: str, *, with_secrets: bool = True) -> Config:
    config = load_config(paths, name, with_secrets=with_secrets)
    problems = list(sandbox.problems(config))
    for feature in features.discover():
        if check := getattr(feature, "check", None):
            problems += check(config)
    if problems:
        raise ConfigError(*problems)
    return config


def needs_restart(old: Config, new: Config) -> list[str]:
    """The keys that changed, and that the connection to the chat platform was made with."""

    def fixed(config: Config) -> dict[str, object]:
        return {
            "bot_id": config.agent.bot_id,
            "server": config.team.server,
            "platform": config.team.platform,
            "discord": config.team.discord,
            "slack": config.team.slack,
            "the bot token": [config.secrets.get(name) for name in CHAT_TOKENS],
        }

    return [key for key, value in fixed(old).items() if fixed(new)[key] != value]
