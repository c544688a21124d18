import click

from counsel.config.paths import Paths
from counsel.ctl.output import say


@click.command()
@click.option("--user", is_flag=True, help="Remove what `install --user` put in place.")
def command(user: bool) -> None:
    """Stop the agents, and remove the units of `install`.

    Config, secrets, memory, workspaces and the agents' users stay.
    """
    from counsel.ctl.installation import uninstall

    paths = Paths.user() if user else Paths.system()
    removed = uninstall(paths)
    for path in removed:
        say(f"Removed {path}")
    if not removed:
        say("There were no files to remove.")
    if paths.state.exists():
        say(
            f"The config and secrets are still in {paths.config}, and memory and workspaces in {paths.state}."
        )
    if user and removed:
        say("If nothing else of yours needs lingering: loginctl disable-linger")
