"""From a pasted token to a bot on the team's server."""

from counsel.chat.discord import links
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError, CounselError
from counsel.ctl.output import say
from counsel.ctl.setup import secrets
from counsel.ctl.setup.asking import Asker, wait_for
from counsel.ctl.setup.bot import Bot
from counsel.ctl.setup.drafts import ids_of_others
from counsel.ctl.setup.options import discord_id

PORTAL_STEPS = """
{name} needs a Discord bot of its own:
  1. Open https://discord.com/developers/applications and choose New Application. Call it {name}.
  2. On its Bot page, choose Reset Token, and copy the token.
"""


def log_in(bot: Bot, paths: Paths, name: str, pasted: str) -> None:
    bot.log_in(secrets.as_bot_token(pasted))
    if other := ids_of_others(paths, name, "bot_id").get(bot.id):
        raise ConfigError(
            f"That token is of the bot {bot.name}, which {other} uses. Create a new application for {name}."
        )


def require_intent(bot: Bot, asker: Asker, wait: float) -> None:
    if bot.can_read_messages():
        return
    if bot.turn_on_message_content():
        say(f"Turned on the Message Content intent, so that {bot.name} can read messages.")
        return
    advice = f"{bot.name} may not read messages. Turn on Message Content Intent, and save, at"
    if not asker.is_interactive:
        raise ConfigError(f"{advice} {links.bot_page(bot.application_id)}")
    say(f"\n{advice}\n  {links.bot_page(bot.application_id)}")
    wait_for("the intent", bot.can_read_messages, wait)


def invite_link(bot: Bot, permissions: int, server: str | None) -> str:
    return links.invite(bot.application_id, permissions) + (f"&guild_id={server}" if server else "")


def join_server(
    bot: Bot, asker: Asker, server: str | None, permissions: int, wait: float, *, for_set_up: int = 0
) -> str:
    """`server` is the team's, if it has one yet. Only a first invite also asks for `for_set_up`."""

    def joined() -> dict[str, str]:
        return {id_: name for id_, name in bot.servers().items() if server in (None, id_)}

    if not (found := joined()):
        if bot.application().get("bot_require_code_grant"):
            say(f"First turn off Requires OAuth2 Code Grant at {links.bot_page(bot.application_id)}")
        link = invite_link(bot, permissions | for_set_up, server)
        say(f"\nOpen this link to invite {bot.name} to your server:\n  {link}")
        found = wait_for(f"{bot.name} to join", joined, wait)
    chosen = next(iter(found))
    if len(found) > 1:
        if not asker.is_interactive:
            listed = ", ".join(f"{id_} ({name})" for id_, name in found.items())
            raise CounselError(f"{bot.name} is on several servers. Choose with --server: {listed}")
        chosen = asker.choose("The team's server", found, chosen)
    say(f"{bot.name} is on the server {found[chosen]}.")
    if not bot.holds(chosen, permissions):
        say(f"It lacks some permissions. To grant them, open:\n  {invite_link(bot, permissions, chosen)}")
    return chosen


def choose_owner(bot: Bot, asker: Asker) -> str:
    owner, name = bot.owner()
    if not asker.confirm(f"Make {name} the team's owner, who commands every agent?"):
        say("Turn on Developer Mode in Discord's settings, right-click the person, and choose Copy User ID.")
        return asker.text("The owner's id", discord_id)
    say(f"The owner is {name}.")
    return owner
