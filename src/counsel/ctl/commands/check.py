import os

import click

from counsel.config.paths import Paths
from counsel.core.errors import ConfigError
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say


@click.command()
@agent_argument(required=False)
def command(name: str | None) -> None:
    """Check the config as a start would.

    Every problem is listed with its file and line. Exits 78 if there is one.
    """
    from counsel.agent.checks import checked_config
    from counsel.config.files import read_source
    from counsel.config.load import load_team
    from counsel.config.paths import check_name
    from counsel.ctl.setup.applying import rehearse

    paths, problems = Paths.find(), list[str]()
    with_secrets = os.access(paths.credentials, os.X_OK) or not os.path.exists(paths.credentials)
    names = [name] if name else sorted(path.stem for path in paths.agent_files())
    if not names and paths.team_file.exists():
        rehearse(paths, read_source(paths.team_file))  # the first `add-agent` fills in the ids
    elif not names:
        load_team(paths)
    for agent in dict.fromkeys(names):
        try:
            if names.count(agent) > 1:
                raise ConfigError(f"agents/{agent}: there is both a .yaml and a .yml file. Keep one.")
            checked_config(paths, check_name(agent), with_secrets=with_secrets)
            say(f"{agent}: ok" + ("" if with_secrets else " (use sudo to check its credentials too)"))
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*dict.fromkeys(problems))
    if not names:
        say("counsel.yaml: ok. Add an agent with: counselctl add-agent NAME")
