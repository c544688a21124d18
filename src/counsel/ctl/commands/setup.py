from typing import Any

import click

from counsel.config.paths import Paths
from counsel.ctl.setup import options


@click.command()
@options.team_options
@options.key_options
@options.yes_option
def command(yes: bool, **flags: Any) -> None:
    """Set up the team, or change its settings.

    Makes the folders and counsel.yaml, and stores the team's API key. --owner replaces the owners.
    --model, --env and --set go under `defaults`, for all agents. The first `add-agent` does the same
    by itself, and finds the server and the owner.
    """
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.team import set_up_team

    team = options.take_team_flags(flags)
    set_up_team(Paths.find(), Asker(yes), team, options.AgentFlags(**flags))
