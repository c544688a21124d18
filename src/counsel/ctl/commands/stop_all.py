import click

from counsel.ctl.output import say


@click.command()
def command() -> None:
    """Halt the whole team until it is resumed.

    Every running turn ends, with all that it started. Messages are kept. The halt also holds for an
    agent that is down or restarts. End it with: counselctl resume
    """
    from counsel.ctl.team import through_any_agent

    by = "an operator"
    through_any_agent("halt", lambda board: board.halt(by), by=by)
    say("The team is halted. Messages are kept until you run: counselctl resume")
