import click

from counsel.core.durations import format_duration
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument()
@click.option("--retry", metavar="KEY", help="Queue again an entry that was set aside, or `all` of them.")
@click.option("--drop", metavar="KEY", help="Take an entry off the queue for good, or `all`.")
@click.option("--json", "as_json", is_flag=True, help="Print the entries as a list.")
def command(name: str, retry: str | None, drop: str | None, as_json: bool) -> None:
    """List, retry or drop what waits for an agent."""
    if retry:
        say(f"Queued again: {ask(name, 'queue_retry', key=retry)}")
    if drop:
        say(f"Dropped: {ask(name, 'queue_drop', key=drop)}")
    if retry or drop:
        return
    entries = ask(name, "queue")
    if as_json:
        say_json(entries)
    elif not entries:
        say(f"Nothing waits for {name}.")
    else:
        rows = (
            (
                e["key"],
                e["state"],
                format_duration(e["age_seconds"]),
                e["chat"],
                e["user"],
                e["text"][:40],
                e["reason"],
            )
            for e in entries
        )
        say_table(["KEY", "STATE", "AGE", "CHAT", "FROM", "TEXT", "WHY"], rows)
