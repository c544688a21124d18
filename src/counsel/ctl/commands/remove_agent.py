import shutil

import click

from counsel.config.paths import Paths, check_name
from counsel.core.errors import CounselError
from counsel.ctl.output import say


def _complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in Paths.find().agent_names() if name.startswith(start)]


@click.command()
@click.argument("name", shell_complete=_complete)
@click.option("--purge", is_flag=True, help="Also delete its config, secrets, history, workspace and user.")
@click.option("--yes", "-y", is_flag=True, help="Purge without asking.")
def command(name: str, purge: bool, yes: bool) -> None:
    """Stop an agent and take it off the team.

    Its data stays, and `add-agent` brings it back. Its bot, its channel and what it wrote to the
    team's memory stay even after --purge.
    """
    from counsel.config.credentials import SLACK_BOT_TOKEN
    from counsel.ctl import host
    from counsel.ctl.setup.applying import stop, tell_teammates
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.drafts import removed_file

    paths, name = Paths.find(), check_name(name.lower())
    host.require_root(paths)
    file, kept, state = paths.agent_file(name), removed_file(paths, name), paths.agent(name).root
    credentials = paths.credentials / "agents" / name
    if not any(path.exists() for path in (file, kept, state, credentials)):
        raise CounselError(f"There is no agent called {name}. See: counselctl status")
    if purge and not (
        yes or Asker().confirm(f"Delete {name}'s config, secrets and {state} for good?", False)
    ):
        raise CounselError("Nothing was changed. To purge without a question, add --yes.")
    stop(paths, name)
    if file.exists():
        file.replace(kept)
    tell_teammates(paths)
    if purge:
        is_slack = (credentials / SLACK_BOT_TOKEN).exists()
        host.purge_agent(paths, name)
        if credentials.exists():
            shutil.rmtree(credentials)
        kept.unlink(missing_ok=True)
        page = "https://api.slack.com/apps" if is_slack else "https://discord.com/developers/applications"
        say(f"Deleted {name}. Delete its bot at {page}")
    else:
        say(
            f"Removed {name}. Its data stays in {state}, and this brings it back: counselctl add-agent {name}"
        )
