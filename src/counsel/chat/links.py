"""Addresses in Discord that people are sent to."""

CHAT_PERMISSIONS = 309237763136
MANAGE_PERMISSIONS = 2252126499753040  # also channels, roles, threads and pins


def bot_page(application_id: str) -> str:
    return f"https://discord.com/developers/applications/{application_id}/bot"


def invite(application_id: str, permissions: int = CHAT_PERMISSIONS) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application_id}"
        f"&scope=bot+applications.commands&permissions={permissions}"
    )


def message_link(server_id: str | None, chat_id: str, message_id: str) -> str:
    return f"https://discord.com/channels/{server_id or '@me'}/{chat_id}/{message_id}"
