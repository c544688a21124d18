"""Addresses in Discord that people are sent to."""

CHAT_PERMISSIONS = 309237763136
# Also channels, roles, threads, pins and private threads.
MANAGE_PERMISSIONS = 2252126499753040 | 1 << 36
_MENTION_EVERYONE = 1 << 17  # without it, a role that is not mentionable gets no ping


def permissions_for(*, manages: bool, pings: bool) -> int:
    """All that an agent with `manage_server`, or with `pings`, needs, whatever @everyone may do."""
    return (MANAGE_PERMISSIONS if manages else CHAT_PERMISSIONS) | _MENTION_EVERYONE * pings


def bot_page(application_id: str) -> str:
    return f"https://discord.com/developers/applications/{application_id}/bot"


def invite(application_id: str, permissions: int = CHAT_PERMISSIONS) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application_id}"
        f"&scope=bot+applications.commands&permissions={permissions}"
    )


def message_link(server_id: str | None, chat_id: str, message_id: str) -> str:
    return f"https://discord.com/channels/{server_id or '@me'}/{chat_id}/{message_id}".rstrip("/")


def chat_of(link: str) -> str | None:
    return link.split("/")[-2] if link.startswith("https://discord.com/channels/") else None
