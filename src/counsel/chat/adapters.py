"""Chooses the adapter for the team's platform. No other module outside an adapter's folder names one."""

from collections.abc import Callable

from counsel.chat.discord import adapter as discord
from counsel.chat.platform import Notebook, Platform
from counsel.config.load import Config
from counsel.core.redaction import Redactor


def platform_for(config: Callable[[], Config], notebook: Notebook, redactor: Redactor) -> Platform:
    return discord.Discord(config, notebook, redactor)


async def post_without_outbox(config: Config, redactor: Redactor, text: str) -> bool:
    """Post in the home channel while the database cannot be written. False if another try may work."""
    return await discord.post_without_outbox(config, redactor, text)
