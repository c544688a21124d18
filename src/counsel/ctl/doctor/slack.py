"""A Slack agent's tokens, scopes, events and channels. It only reads, and opens no Socket Mode connection."""

from collections.abc import Iterator
from contextlib import closing, suppress

from counsel.chat.slack import ids, manifest
from counsel.config.credentials import SLACK_APP_TOKEN, SLACK_BOT_TOKEN
from counsel.config.load import Config
from counsel.core.errors import ConfigError, CounselError, Refused
from counsel.core.types import Json
from counsel.ctl.agents import status_of
from counsel.ctl.findings import Finding, all_or_ok
from counsel.ctl.setup.drafts import ids_of_others
from counsel.ctl.setup.slack.bot import SlackBot

# The event that brings the messages of each type of conversation.
_MESSAGE_EVENTS = {
    "public_channel": "message.channels",
    "private_channel": "message.groups",
    "im": "message.im",
    "mpim": "message.mpim",
}
_CHATS_OF_EACH_TYPE = 5  # a running agent needs the same 50 reads of history a minute
_MARGIN = 5.0  # for an event that is on its way, and for Slack's time, which is known to the second


def examine(config: Config) -> Iterator[Finding]:
    set_token, api_url = f"counselctl set-token {config.name}", config.team.slack.api_url
    with closing(SlackBot(api_url)) as bot:
        try:
            bot.log_in(config.secrets[SLACK_BOT_TOKEN])
            if (bot.id, bot.workspace) != (config.agent.bot_id, config.team.server):
                detail = (
                    f"it belongs to {bot.name} ({bot.id}) in {bot.workspace}, but bot_id is "
                    f"{config.agent.bot_id} and server is {config.team.server}"
                )
                yield Finding("token", "fault", detail, f"Correct the config, or run: {set_token}")
                return
            bot.check_app_token(config.secrets[SLACK_APP_TOKEN])
            yield Finding("token", "ok", f"both are valid, for the app {bot.name}")
            yield from (lacking := scopes(bot))
            if lacking[0].status == "ok":
                yield from _channels(bot, config)
                yield from _events(bot, config)
        except ConfigError as error:
            yield Finding("token", "fault", str(error), f"Store it with: {set_token}")
        except CounselError as error:
            yield Finding("token", "fault", str(error), f"Check that this host can reach {api_url}")


def scopes(bot: SlackBot) -> list[Finding]:
    fix = f"Add it under Bot Token Scopes, and reinstall the app, at {bot.page('oauth')}"
    found = [
        Finding("scopes", "fault", f"the app lacks {scope}, so it cannot {manifest.SCOPES[scope]}", fix)
        for scope in bot.missing_scopes()
    ]
    return all_or_ok(found, "scopes", f"the app has all {len(manifest.SCOPES)}")


def missing_event(bot: SlackBot, event: str) -> Finding:
    fix = f"Add it under Subscribe to bot events at {bot.page('event-subscriptions')}"
    detail = f"Slack did not send the event {event}: the app lacks it, or another program uses the app"
    return Finding("events", "fault", detail, fix)


def _channels(bot: SlackBot, config: Config) -> list[Finding]:
    found, invite = [], f"Write `/invite @{bot.name}` there"
    home = bot.channel(config.agent.home_channel) or {}
    if not home.get("is_member") or home.get("is_archived"):
        state = "is archived" if home.get("is_archived") else "does not have the bot in it"
        fix = f"{invite}, or correct home_channel with: counselctl edit {config.name}"
        found.append(
            Finding("channels", "fault", f"the home channel {config.agent.home_channel} {state}", fix)
        )
    for channel_id, mate in ids_of_others(config.paths, config.name, "home_channel").items():
        if not (bot.channel(channel_id) or {}).get("is_member"):
            detail = f"the bot is not in the home channel of {mate}, so it misses tasks there"
            found.append(Finding("channels", "warning", detail, f"{invite}."))
    for owner in config.team.owners:
        if bot.user(owner) is None:
            detail = f"the owner {owner} is not in the workspace"
            found.append(Finding("channels", "warning", detail, "Correct `owners` in counsel.yaml."))
    return all_or_ok(found, "channels", f"the bot is in its home channel, #{home.get('name')}")


def _events(bot: SlackBot, config: Config) -> list[Finding]:
    """Slack tells a bot nothing of its subscriptions, so history is compared with what the launcher got."""
    connection: Json = status_of(config.name).get("discord") or {}
    if not connection.get("connected") or connection.get("up_seconds") is None:
        return [Finding("events", "skipped", "the agent must be connected, to show which events it gets")]
    now = bot.run(bot.api.time())
    since = {
        "oldest": ids.ts_at(now - connection["up_seconds"] + _MARGIN),
        "latest": ids.ts_at(now - _MARGIN),
    }
    heard, due = set(connection["events"]), set[str]()
    for kind, event in _MESSAGE_EVENTS.items():
        if event in heard or connection["up_seconds"] < 2 * _MARGIN:
            continue
        chats = [chat["id"] for chat in bot.all("users.conversations", "channels", types=kind)]
        for chat_id in sorted(chats, key=lambda id_: id_ != config.agent.home_channel)[:_CHATS_OF_EACH_TYPE]:
            with suppress(Refused):
                messages = bot.call("conversations.history", channel=chat_id, **since)["messages"]
                # What was written before the bot joined brought it no event.
                joins = [
                    m["ts"] for m in messages if m.get("subtype") == "channel_join" and m["user"] == bot.id
                ]
                if any(message["ts"] > max(joins, default="") for message in messages):
                    due.add(event)
    seen = ", ".join(event for event in manifest.EVENTS if event in heard) or "none yet"
    found = [missing_event(bot, event) for event in sorted(due)]
    return all_or_ok(found, "events", f"no message was missed; events that have arrived: {seen}")
