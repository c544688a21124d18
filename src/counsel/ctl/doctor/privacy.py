"""What a private chat has lost to the team, or what its privacy costs the agent."""

from collections.abc import Iterator

from counsel.config.load import Config
from counsel.core.audiences import Audience
from counsel.ctl.agents import ask
from counsel.ctl.findings import Finding


def examine(config: Config) -> Iterator[Finding]:
    """It needs the launcher."""
    home = config.agent.home_channel
    if Audience.from_key(ask(config.name, "audience", chat_id=home)).is_private:
        detail = "not every listed person can see the home channel, so it is private, with files of its own"
        line = f"team_chats: [{', '.join([*config.team.team_chats, home])}]"
        yield Finding("privacy", "warning", detail, f"To make it the team's, put `{line}` in counsel.yaml.")
    if entries := ask(config.name, "memory_from_private_chats"):
        detail = f"the team's memory has entries that were written in a private chat: {', '.join(entries)}"
        fix = "Read each with `counselctl memory show ID`, and remove it with `counselctl memory undo ID`."
        yield Finding("privacy", "warning", detail, fix)
