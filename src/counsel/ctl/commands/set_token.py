import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument
from counsel.ctl.setup.options import WAIT_SECONDS, file_option, now_option


@click.command()
@agent_argument()
@file_option
@click.option("--new-bot", is_flag=True, help="Take the token of another bot, and change `bot_id` to match.")
@now_option
def command(name: str, file: str | None, new_bot: bool, now: bool) -> None:
    """Store an agent's bot token, and restart it between turns.

    Discord is asked first whose token it is.
    """
    from counsel.chat.discord.links import permissions_for
    from counsel.config.credentials import DISCORD_TOKEN
    from counsel.config.load import load_config
    from counsel.ctl import host
    from counsel.ctl.setup import applying, joining, secrets
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.bot import connect
    from counsel.ctl.setup.drafts import Draft

    paths, asker = Paths.find(), Asker()
    host.require_root(paths)
    config, agent = load_config(paths, name, with_secrets=False), Draft.of_agent(paths, name)
    with connect(Draft.of_team(paths)) as bot:
        secrets.take(asker, file, "Bot token", lambda text: joining.log_in(bot, paths, name, text))
        if bot.id != config.agent.bot_id:
            if not (new_bot or asker.confirm(f"That is another bot, {bot.name}. Change to it?", False)):
                raise CounselError(
                    f"That token is of another bot, {bot.name}. To change to it, add --new-bot."
                )
            joining.require_intent(bot, asker, WAIT_SECONDS)
            pings = bool(config.agent.pings.everyone or config.agent.pings.roles)
            needed = permissions_for(manages=config.agent.manage_server, pings=pings)
            joining.join_server(bot, asker, config.team.server, needed, WAIT_SECONDS)
            agent.set(("bot_id",), bot.id)
    with applying.changing(paths, [name], now=now) as changes:
        changes.prepare_agent(paths, name)
        secrets.store(changes, paths, name, DISCORD_TOKEN, bot.token)
        agent.save(changes)
    if agent.is_changed:
        applying.tell_teammates(paths, but=[name])
