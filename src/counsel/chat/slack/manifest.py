"""What an agent's Slack app must be allowed, and the manifest from which Slack makes such an app."""

import json
from urllib.parse import urlencode

from counsel.core.types import Json

# The scopes of the bot token, each with what fails without it.
SCOPES = {
    "app_mentions:read": "hear the mention that invites it to a channel",
    "channels:history": "read public channels",
    "channels:join": "join a public channel",
    "channels:manage": "make its home channel",
    "channels:read": "list public channels and their members",
    "chat:write": "post",
    "commands": "have a slash command",
    "files:read": "download files",
    "files:write": "upload files",
    "groups:history": "read private channels",
    "groups:read": "list private channels and their members",
    "im:history": "read DMs",
    "im:read": "list DMs",
    "im:write": "open a DM",
    "mpim:history": "read group DMs",
    "mpim:read": "list group DMs and their members",
    "reactions:write": "show receipts",
    "usergroups:read": "know the members of user groups",
    "users:read": "know people's names, and who is a guest",
}
APP_TOKEN_SCOPE = "connections:write"

EVENTS = (
    "app_mention",
    "app_uninstalled",
    "channel_deleted",
    "channel_left",
    "channel_rename",
    "channel_shared",
    "channel_unshared",
    "group_deleted",
    "group_left",
    "group_rename",
    "member_joined_channel",
    "member_left_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
    "subteam_created",
    "subteam_members_changed",
    "subteam_updated",
    "tokens_revoked",
    "user_change",
)

# Slack runs no slash command inside a thread. This entry in each message's menu offers the same subcommands.
SHORTCUT = "counsel_commands"


def manifest(agent: str) -> Json:
    return {
        "display_information": {"name": agent, "description": "A Claude Code agent, run by Counsel"},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": agent, "always_online": False},
            "shortcuts": [
                {
                    "name": "Run a command",
                    "type": "message",
                    "callback_id": SHORTCUT,
                    "description": "Stop, status, cost and more, for this thread",
                }
            ],
            "slash_commands": [
                {
                    "command": f"/{agent}",
                    "description": f"Control {agent}",
                    "usage_hint": "help",
                    "should_escape": True,
                }
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS)},
            "interactivity": {"is_enabled": True},
            "org_deploy_enabled": False,
            "socket_mode_enabled": True,
            "token_rotation_enabled": False,
        },
    }


def creation_link(agent: str) -> str:
    """Return the address at which Slack offers to make the agent's app."""
    query = {"new_app": 1, "manifest_json": json.dumps(manifest(agent), separators=(",", ":"))}
    return f"https://api.slack.com/apps?{urlencode(query)}"
