import sys

import click

from counsel.config.paths import Paths
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say


@click.command()
@agent_argument()
@click.option("--console", is_flag=True, help="Sign in to the Anthropic Console, which bills by use.")
@click.option("--sso", is_flag=True, help="Sign in through your organisation.")
@click.option("--status", is_flag=True, help="Only show who is signed in. Exits 1 if nobody is.")
@click.option("--logout", is_flag=True, help="Sign out.")
def command(name: str, console: bool, sso: bool, status: bool, logout: bool) -> None:
    """Sign an agent in to Claude.

    Runs Claude Code's own sign-in as that agent. Claude Code keeps the result in the agent's `sign-in/`.
    An API key overrides a sign-in.
    """
    from counsel.agent.checks import checked_config
    from counsel.config.credentials import ANTHROPIC_KEY, secret_files
    from counsel.ctl import host
    from counsel.ctl.setup import confined
    from counsel.ctl.setup.applying import reload

    if status + logout + (console or sso) > 1:
        raise click.UsageError("--status and --logout each go alone.")
    paths = Paths.find()
    config = checked_config(paths, name, with_secrets=False)
    host.prepare_agent(paths, name)
    key = secret_files(paths, name).get(ANTHROPIC_KEY)
    if key and not logout and config.agent.env.get("ANTHROPIC_API_KEY") != "":
        remedy = f"counselctl set-key {name} --remove"
        if key.parent.name == "team":
            remedy = f"counselctl add-agent {name} --env ANTHROPIC_API_KEY="
        say(f"The API key in {key} overrides a sign-in. For {name} to use its sign-in, run: {remedy}")
    if status or logout:
        code, output = confined.run_claude(config, "auth", *(["status", "--text"] if status else ["logout"]))
        say(output)
        sys.exit(code)
    if code := confined.talk_to_claude(config, "auth", "login", *["--console"] * console, *["--sso"] * sso):
        sys.exit(code)
    if reload(name):  # it then tries the messages that wait
        ask(name, "try_now")
        say(f"Reloaded {name}.")
