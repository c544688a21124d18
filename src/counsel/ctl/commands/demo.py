from importlib.util import find_spec
from pathlib import Path

import click

from counsel.core.errors import CounselError


@click.command()
@click.option("--live", is_flag=True, help="Use the real model, with ANTHROPIC_API_KEY. This costs money.")
@click.option("--slack", is_flag=True, help="Use a local Slack in place of the local Discord.")
@click.option("--tour", is_flag=True, help="Play the suggested lines, and end.")
@click.option(
    "--svg",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Save a picture of the chat to this file at the end.",
)
@click.option("--no-sandbox", is_flag=True, help="Run Claude unconfined, for --live without Landlock.")
def command(live: bool, slack: bool, tour: bool, svg: Path | None, no_sandbox: bool) -> None:
    """Chat with two agents in the terminal. Needs no account, and leaves nothing behind."""
    if not find_spec("simcord"):
        raise CounselError("The stand-ins are not installed. In a checkout of Counsel, run: make demo")
    if svg and not svg.parent.is_dir():
        raise CounselError(f"{svg.parent}: no such folder. Create it, or give --svg another path.")
    from counsel.ctl.demo.main import run

    run(live=live, tour=tour, svg=svg, sandbox=not no_sandbox, platform="slack" if slack else "discord")
