import re

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument
from counsel.ctl.setup.options import file_option, now_option

_SECRET_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@click.command()
@click.argument("secret")
@agent_argument(required=False)
@file_option
@click.option(
    "--env", "variable", metavar="VARIABLE", help="Also give it to Claude's shell, by `secret_env`."
)
@click.option("--remove", is_flag=True, help="Delete the secret instead.")
@now_option
def command(
    secret: str, name: str | None, file: str | None, variable: str | None, remove: bool, now: bool
) -> None:
    """Store a secret for the team, or for one agent.

    SECRET is the name that the config calls it by, such as github-token; the value is never an argument.
    An agent's own secret overrides the team's. Agents that get it are reloaded, or restarted between turns.
    """
    from counsel.config.credentials import ANTHROPIC_KEY, CHAT_TOKENS
    from counsel.ctl import host
    from counsel.ctl.setup import secrets
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.secret_changes import change_secret

    paths = Paths.find()
    if not _SECRET_NAME.fullmatch(secret):
        raise CounselError("That cannot name a secret. Use letters, digits, - and _, like github-token.")
    if secret in paths.agent_names():
        raise CounselError(
            f"{secret} is an agent. Name the secret first: counselctl set-secret SECRET {secret}"
        )
    own_commands = {**dict.fromkeys(CHAT_TOKENS, "set-token"), ANTHROPIC_KEY: "set-key"}
    if own_command := own_commands.get(secret.lower()):
        raise CounselError(f"{secret} has a command of its own: counselctl {own_command}")
    if remove and variable:
        raise click.UsageError("--env does not go with --remove.")
    host.require_root(paths)
    value = None if remove else secrets.take(Asker(), file, f"The value of {secret}", secrets.as_secret)
    change_secret(paths, name, secret, value, variable, now=now)
