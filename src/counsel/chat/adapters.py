"""Chooses the adapter for the team's platform. Only that adapter, and its client library, is imported."""

from collections.abc import Callable

from counsel.chat.platform import Notebook, Platform
from counsel.config.load import Config
from counsel.core.redaction import Redactor


def platform_for(config: Callable[[], Config], notebook: Notebook, redactor: Redactor) -> Platform:
    if config().team.platform == "slack":
        from counsel.chat.slack.adapter import Slack

        return Slack(config, notebook, redactor)
    from counsel.chat.discord.adapter import Discord

    return Discord(config, notebook, redactor)


async def post_without_outbox(config: Config, redactor: Redactor, text: str) -> bool:
    """Post in the home channel while the database cannot be written. False if another try may work."""
    if config.team.platform == "slack":
        from counsel.chat.slack import adapter as slack

        return await slack.post_without_outbox(config, redactor, text)
    from counsel.chat.discord import adapter as discord

    return await discord.post_without_outbox(config, redactor, text)
