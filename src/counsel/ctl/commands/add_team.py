from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from counsel.config.paths import Paths, check_name
from counsel.core.errors import CounselError
from counsel.ctl.output import say
from counsel.ctl.setup import options
from counsel.ctl.setup.roles import PRESETS


@click.command(epilog="\n\n".join(f"{preset}: {', '.join(roles)}" for preset, roles in PRESETS.items()))
@click.argument("preset", type=click.Choice(list(PRESETS), case_sensitive=False))
@click.option(
    "--token-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with a file for each agent, named as the agent, that holds its tokens.",
)
@click.option("--prefix", default="", help="Goes before each agent's name, such as web- for web-lead.")
@click.option(
    "--allow",
    "allowed",
    metavar="NAME|ID",
    multiple=True,
    help="A person or a role that may use these agents, besides the owners; repeat it for several.",
)
@options.key_options
@options.joining_options
@options.team_options
@options.yes_option
def command(
    preset: str, token_dir: Path | None, prefix: str, allowed: tuple[str, ...], yes: bool, **flags: Any
) -> None:
    """Add a ready-made team of four agents.

    Runs `add-agent` for each, so each needs a bot. It asks once who else may use the team, and offers
    a new channel for each agent. Agents that exist are left as they are: after a break, run it again.
    """
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.colleagues import Colleagues
    from counsel.ctl.setup.drafts import Draft
    from counsel.ctl.setup.platforms import add_agent

    paths, asker, team = Paths.find(), Asker(yes), options.take_team_flags(flags)
    members = {check_name(prefix.lower() + persona): persona for persona in PRESETS[preset]}
    missing = [name for name in members if name not in paths.agent_names()]
    lacking = [name for name in missing if not (token_dir and (token_dir / name).is_file())]
    if lacking and not asker.is_interactive:
        raise CounselError(f"Give --token-dir a folder with a token file for each of: {', '.join(lacking)}")
    colleagues = Colleagues(allowed)
    for number, (name, persona) in enumerate(members.items(), 1):
        say(f"\n{name} ({number} of {len(members)})" + ("" if name in missing else " exists already."))
        if name in missing:
            token_file = str(token_dir / name) if token_dir and name not in lacking else None
            agent = options.AgentFlags(token_file=token_file, persona=persona, **flags)
            add_agent(paths, name, asker, team, agent, colleagues)
            if team.key_file == "-":
                team = replace(team, key_file=None)  # stdin can be read once
        else:
            colleagues.follow(Draft.of_agent(paths, name))
    say(f"\nThe {preset} team is complete. Give {next(iter(members))} a goal, and it hands out the work.")
