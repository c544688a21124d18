from pathlib import Path

import click

from counsel.config.paths import Paths, check_name
from counsel.core.errors import CounselError
from counsel.ctl.output import say
from counsel.ctl.setup.options import yes_option


@click.command()
@click.argument("folder", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only show what would be taken.")
@click.option("--agent", metavar="NAME", help="The name for one agent of OpenClaw or Hermes.")
@click.option(
    "--memory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="For Open Counsel: its memory folder. Default: MAGI_MEMORY_DIR.",
)
@yes_option
def command(folder: Path, dry_run: bool, agent: str | None, memory: Path | None, yes: bool) -> None:
    """Move in from OpenClaw, Hermes, Open Counsel or disclaw-team.

    It shows which personas, memory, settings and skills it would take from FOLDER, and what it cannot.
    At a terminal it then asks. It changes nothing at the source, overwrites nothing and starts no agent.
    """
    from counsel.ctl import host
    from counsel.ctl.importing import disclaw, hermes, open_counsel, openclaw
    from counsel.ctl.importing.taking import Import
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.team_memory import person

    paths, folder = Paths.find(), folder if folder.is_dir() else folder.parent
    host.require_root(paths)
    agent = check_name(agent.lower()) if agent else None
    if open_counsel.recognises(folder):
        plan = open_counsel.read(folder, memory)
    elif disclaw.recognises(folder):
        plan = disclaw.read(folder)
    elif openclaw.recognises(folder):
        plan = openclaw.read(folder, agent)
    elif hermes.recognises(folder):
        plan = hermes.read(folder, agent)
    else:
        raise CounselError(
            f"{folder} is from no tool that Counsel knows. Name ~/.openclaw (with openclaw.json) or one of "
            "its workspaces, ~/.hermes (with config.yaml and memories/), Open Counsel's folder (with "
            "channels/), or ~/.disclaw-team (with bots.yaml or team.yaml)."
        )
    if not plan.agents:
        raise CounselError("\n".join([f"No agent of {plan.tool} was found in {folder}.", *plan.left]))
    work = Import(paths, plan)
    for heading, lines in ((f"From {plan.tool}, this takes:", work.taken), ("It cannot take:", plan.left)):
        if lines:
            say("\n  - ".join([heading, *map(work.mask, dict.fromkeys(lines))]) + "\n")
    if not work.taken:
        say("There is nothing new to take.")
    elif dry_run or not Asker(yes).confirm("Take it?"):
        say("Nothing was changed.")
    else:
        work.run(person())
        sudo = "sudo " if paths.mode == "system" else ""
        say(f"\nImported. Stop {plan.tool}, or each message is answered twice. Then finish each agent:")
        for name in plan.agents:
            say(f"  {sudo}counselctl add-agent {name}")
