import click

from counsel.config.paths import Paths
from counsel.ctl.agents import agent_argument
from counsel.ctl.setup.options import file_option, now_option


@click.command()
@agent_argument()
@file_option
@click.option("--new-bot", is_flag=True, help="Take the token of another bot, and change `bot_id` to match.")
@now_option
def command(name: str, file: str | None, new_bot: bool, now: bool) -> None:
    """Store an agent's bot token, and restart it between turns.

    The platform is asked first whose token it is. On Slack, give the bot token, the app-level token, or both.
    """
    from counsel.config.load import load_config
    from counsel.ctl import host
    from counsel.ctl.setup import applying, secrets
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.drafts import Draft
    from counsel.ctl.setup.platforms import new_tokens

    paths, asker = Paths.find(), Asker()
    host.require_root(paths)
    config, agent = load_config(paths, name, with_secrets=False), Draft.of_agent(paths, name)
    bot_id, tokens = new_tokens(config, asker, file, new_bot)
    if bot_id != config.agent.bot_id:
        agent.set(("bot_id",), bot_id)
    with applying.changing(paths, [name], now=now) as changes:
        changes.prepare_agent(paths, name)
        for secret, token in tokens.items():
            secrets.store(changes, paths, name, secret, token)
        agent.save(changes)
    if agent.is_changed:
        applying.tell_teammates(paths, but=[name])
