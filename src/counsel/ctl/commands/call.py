import json
import sys

import click

from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say


@click.command()
@agent_argument()
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
def command(name: str, tool: str, arguments: str) -> None:
    """Call one of an agent's tools.

    JSON holds its arguments; - reads them from stdin. Prints the result, and exits 1 on a tool error.
    """
    try:
        parsed = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise CounselError(f'The arguments are not JSON: {error}. Write \'{{"key": "value"}}\'.') from None
    if not isinstance(parsed, dict):
        raise CounselError('The arguments must be a JSON object, like \'{"key": "value"}\'.')
    result = ask(name, "call", timeout=None, tool=tool, arguments=parsed)
    say(result["text"])
    sys.exit(1 if result["is_error"] else 0)
