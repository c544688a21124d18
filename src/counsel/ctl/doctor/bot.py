"""The token, intents and permissions. It only reads over REST, which spends none of the day's logins."""

from collections.abc import Iterator
from contextlib import closing

from counsel.chat.discord import links
from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.core.errors import ConfigError, CounselError, Refused
from counsel.core.types import Json
from counsel.ctl.doctor import permissions
from counsel.ctl.findings import Finding, all_or_ok
from counsel.ctl.setup.bot import Bot

_TALKED_IN = (0, 2, 5, 13, 15, 16)  # text, voice, announcements, stages, forums and media
_FEW_LOGINS = 100


def examine(config: Config) -> Iterator[Finding]:
    set_token, api_url = f"counselctl set-token {config.name}", config.team.discord.api_url
    with closing(Bot(api_url)) as bot:
        try:
            bot.log_in(config.secrets[DISCORD_TOKEN])
            if bot.id != config.agent.bot_id:
                detail = f"it belongs to {bot.name} ({bot.id}), and bot_id is {config.agent.bot_id}"
                yield Finding("token", "fault", detail, f"Correct bot_id, or run: {set_token}")
                return
            yield _logins(bot)
            yield _intents(bot)
            yield from _server(bot, config)
        except ConfigError:
            fix = f"Reset it at {links.bot_page(config.agent.bot_id)}, then: {set_token}"
            yield Finding("token", "fault", "Discord refused it", fix)
        except CounselError as error:
            yield Finding("token", "fault", str(error), f"Check that this host can reach {api_url}")


def _logins(bot: Bot) -> Finding:
    left = bot.request("GET", "/gateway/bot")["session_start_limit"]["remaining"]
    if left < _FEW_LOGINS:
        fix = "Find what keeps restarting it, or what else uses this token."
        return Finding("token", "warning", f"only {left} logins to Discord are left today", fix)
    return Finding("token", "ok", f"valid, for the bot {bot.name}")


def _intents(bot: Bot) -> Finding:
    if bot.can_read_messages():
        return Finding("intents", "ok", "Message Content is on")
    fix = f"Turn it on at {links.bot_page(bot.application_id)}"
    return Finding("intents", "fault", "the Message Content intent is off", fix)


def _server(bot: Bot, config: Config) -> Iterator[Finding]:
    server_id, manages = config.team.server, config.agent.manage_server
    pings = config.agent.pings
    needed = links.permissions_for(manages=manages, pings=bool(pings.everyone or pings.roles))
    invite = links.invite(bot.application_id, needed)
    if (me := _member(bot, server_id, bot.id)) is None:
        fix = f"Check `server` in counsel.yaml, or invite it: {invite}"
        yield Finding("permissions", "fault", f"the bot is not in the server {server_id}", fix)
        return
    server = bot.request("GET", "/guilds/{guild_id}", guild_id=server_id)
    if lacking := needed & ~links.CHAT_PERMISSIONS & ~permissions.held(server, me):
        keys = "`manage_server`" if lacking & links.MANAGE_PERMISSIONS else "`pings`"
        detail = f"{keys} needs {permissions.names(lacking)}"
        yield Finding("permissions", "fault", detail, f"Invite it again: {invite}")
    yield from _channels(bot, config, server, me, invite)
    for owner in config.team.owners:
        if _member(bot, server_id, owner) is None:
            detail = f"the owner {owner} is not in the server"
            yield Finding("permissions", "warning", detail, "Correct `owners` in counsel.yaml.")


def _channels(bot: Bot, config: Config, server: Json, me: Json, invite: str) -> list[Finding]:
    listed = bot.request("GET", "/guilds/{guild_id}/channels", guild_id=server["id"])
    channels = {channel["id"]: channel for channel in listed}
    found, visible = [], 0
    if (home := _home(bot, config.agent.home_channel, channels)) is None:
        detail = f"the server has no text channel {config.agent.home_channel} that the bot can see"
        fix = f"Allow it View Channel there, or correct home_channel with: counselctl edit {config.name}"
        found.append(Finding("permissions", "fault", detail, fix))
    for id_, channel in channels.items():
        held = permissions.held(server, me, channel.get("permission_overwrites", ()))
        if id_ != home and not (channel["type"] in _TALKED_IN and held & permissions.VIEW_CHANNEL):
            continue  # hiding a channel is the way to keep an agent out of it
        visible += 1
        if lacking := links.CHAT_PERMISSIONS & ~held:
            detail = f"in #{channel['name']} the bot lacks {permissions.names(lacking)}"
            by_role = lacking & ~permissions.held(server, me)
            fix = f"Invite it again: {invite}" if by_role else "Allow that in Edit Channel > Permissions."
            is_fatal = id_ == home and lacking & permissions.ESSENTIAL
            found.append(Finding("permissions", "fault" if is_fatal else "warning", detail, fix))
    return all_or_ok(found, "permissions", f"complete in the {visible} channel(s) that it can see")


def _home(bot: Bot, home: str, channels: dict[str, Json]) -> str | None:
    """The channel whose permissions hold there. A thread has its parent's."""
    if home not in channels:
        try:
            home = bot.request("GET", "/channels/{channel_id}", channel_id=home).get("parent_id")
        except Refused:
            return None
    return home if channels.get(home, {}).get("type") in _TALKED_IN else None


def _member(bot: Bot, server: str, user: str) -> Json | None:
    try:
        return dict(bot.request("GET", "/guilds/{guild_id}/members/{user_id}", guild_id=server, user_id=user))
    except Refused:
        return None
