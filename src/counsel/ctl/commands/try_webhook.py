import sys
from typing import BinaryIO

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say


@click.command()
@agent_argument()
@click.argument("route")
@click.argument("file", type=click.File("rb"))
@click.option("--event", default="", help="The sender's event header, such as workflow_run.")
def command(name: str, route: str, file: BinaryIO, event: str) -> None:
    """Show what a route would do with a saved payload.

    Nothing is stored, and no model is called. FILE may be - for stdin. Exits 1 if the payload would be
    filtered out.
    """
    from counsel.config.load import load_config
    from counsel.config.problems import suggest
    from counsel.core.digests import digest
    from counsel.core.payloads import mismatch, parse_payload
    from counsel.store.spool import LARGEST_BODY

    agent = load_config(Paths.find(), name, with_secrets=False).agent
    if (webhook := agent.webhooks.get(route)) is None:
        hint = suggest(route, agent.webhooks) if agent.webhooks else "Add one with: counselctl add-webhook"
        raise CounselError(f"{name} has no route {route}. {hint}")
    if len(body := file.read(LARGEST_BODY + 1)) > LARGEST_BODY:
        raise CounselError(
            f"The listener would refuse it: it is over the limit of {LARGEST_BODY // 1024} KiB."
        )
    payload = parse_payload(webhook.kind, body)
    if reason := mismatch(webhook.when, event, payload):
        say(f"Filtered out: {reason}.")
        sys.exit(1)
    shown = digest(webhook.kind, event, payload)
    powers = "report" if shown.is_a_strangers else webhook.powers
    say(f"It would wake {name} in {webhook.channel or 'its home channel'}, with `powers: {powers}`.")
    if webhook.prompt:
        say(f"Prompt: {webhook.prompt}")
    say(f"\n{shown.text}")
