import sys

import click

from counsel.config.paths import Paths
from counsel.ctl.agents import agent_argument


@click.command(context_settings={"allow_interspersed_args": False})
@agent_argument()
@click.option("--chat", metavar="ID", help="Use the shell of this private chat, and not the team's.")
@click.argument("words", metavar="[-- COMMAND]", nargs=-1, type=click.UNPROCESSED)
def command(name: str, chat: str | None, words: tuple[str, ...]) -> None:
    """Run a command, or bash, as an agent's shell would.

    It has the agent's user, sandbox, environment and workspace, and a terminal of its own. It works
    while the agent is down too. Exits with the command's status.
    """
    from counsel.config.load import load_config
    from counsel.ctl import host
    from counsel.ctl.private_chats import audience_of
    from counsel.ctl.setup import confined

    paths = Paths.find()
    host.require_root(paths)
    config = load_config(paths, name)
    host.prepare_agent(paths, name)
    if words[:1] == ("--chat",) and words[1:]:  # all that follows NAME is left unparsed
        chat, words = words[1], words[2:]
    elif words and words[0].startswith("--chat="):
        chat, words = words[0].removeprefix("--chat="), words[1:]
    if chat:
        config = config.for_audience(audience_of(config, chat))
    words = words[1:] if words[:1] == ("--",) else words
    sys.exit(confined.attach(config, *words or ("bash",)))
