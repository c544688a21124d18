import click

from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say


@click.command()
@agent_argument(required=False)
def command(name: str | None) -> None:
    """End the team's halt, or with NAME, that agent's pause."""
    from counsel.ctl.team import through_any_agent

    if name:
        say(f"{name} is no longer paused." if ask(name, "unpause") else f"{name} was not paused.")
        if ask(name, "status")["halted"]:
            say("The team is still halted. End that with: counselctl resume")
    elif through_any_agent("resume_team", lambda board: board.resume()):
        say("The team is resumed.")
    else:
        say("The team was not halted. To end one agent's pause, run: counselctl resume NAME")
