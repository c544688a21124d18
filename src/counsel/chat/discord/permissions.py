"""Discord's permissions by name, and who holds them."""

from collections.abc import Iterable
from typing import Any

import discord

from counsel.chat.discord.gateway import Gateway
from counsel.core.types import Json

NAMES = frozenset(discord.Permissions.VALID_FLAGS)
# discord.py's own names for these are older than the ones that Discord shows.
_SHOWN_AS = {"read_messages": "view_channel"}


def bits(names: Iterable[str]) -> int:
    return discord.Permissions(**dict.fromkeys(names, True)).value


def names(value: int | str) -> list[str]:
    return sorted(_SHOWN_AS.get(name, name) for name, is_set in discord.Permissions(int(value)) if is_set)


def of_member(gateway: Gateway, member: Any, channel_id: str | None) -> int | None:
    """Return a member's permissions in that channel, or in the server without one.

    Return None if they are not known.
    """
    if (guild := gateway.guild) is None:
        return None
    person = discord.Member(data=member, guild=guild, state=guild._state)
    if channel_id is None:
        return person.guild_permissions.value
    channel = guild.get_channel_or_thread(int(channel_id))
    try:
        return channel.permissions_for(person).value if channel else None
    except discord.ClientException:  # a thread of a channel that the bot cannot see
        return None


def ancestors(gateway: Gateway, channel_id: str) -> list[str] | None:
    """A thread's channel, and the category. None for a channel that the gateway does not know."""
    channel = gateway.guild and gateway.guild.get_channel_or_thread(int(channel_id))
    if not channel:
        return None
    if isinstance(channel, discord.Thread):
        return [str(channel.parent_id), *(ancestors(gateway, str(channel.parent_id)) or ())]
    return [str(channel.category_id)] if channel.category_id else []


def allowed_anywhere(channels: Iterable[Json], role_id: str) -> int:
    """What the channels' overwrites give this role, taken together."""
    value = 0
    for channel in channels:
        for overwrite in channel.get("permission_overwrites", ()):
            value |= int(overwrite["allow"]) if overwrite["id"] == role_id else 0
    return value
