from typing import Any

import click

from counsel.config.paths import Paths
from counsel.ctl.setup import options


@click.command()
@click.argument("name")
@click.option(
    "--token-file",
    type=options.SECRET_FILE,
    help="A file with the bot token, or with both of Slack's, or - for stdin.",
)
@click.option("--channel", help="The home channel: a name, an id or a link. Default: #NAME.")
@click.option("--persona", help="A shipped persona or your own. Default: the one called NAME, or assistant.")
@options.key_options
@options.joining_options
@options.team_options
@options.yes_option
def command(name: str, yes: bool, **flags: Any) -> None:
    """Add an agent, and start it.

    Leads from a new Discord bot or Slack app to a running agent, and sets up the team first if there is none.
    It asks only at a terminal, and every question has a flag. A second run changes only what differs,
    and a failure leaves nothing behind.
    """
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.platforms import add_agent

    team = options.take_team_flags(flags)
    add_agent(Paths.find(), name.lower(), Asker(yes), team, options.AgentFlags(**flags))
