import click

from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument()
@click.option("--approve", metavar="CODE", help="Let the person who got this code send DMs.")
@click.option("--deny", metavar="CODE", help="Refuse this code.")
@click.option("--revoke", metavar="USER", help="End the pairing of the person with this name or id.")
@click.option("--json", "as_json", is_flag=True, help="Print who waits and who is paired, as an object.")
def command(name: str, approve: str | None, deny: str | None, revoke: str | None, as_json: bool) -> None:
    """List, approve or revoke who may send an agent DMs by pairing."""
    changes = [
        ("Paired", "pairing_approve", "code", approve),
        ("Denied", "pairing_deny", "code", deny),
        ("Revoked", "pairing_revoke", "user", revoke),
    ]
    wanted = [change for change in changes if change[-1] is not None]
    for outcome, method, parameter, value in wanted:
        person = ask(name, method, timeout=60, **{parameter: value})
        if not as_json:
            say(f"{outcome}: {person['user_name']} ({person['user_id']})")
    if as_json:
        say_json(ask(name, "pairing"))
    elif not wanted:
        _show(name)


def _show(name: str) -> None:
    listing, now = ask(name, "pairing"), clock.now()
    if not listing["enabled"]:
        say(f"Pairing is off. Turn it on with `allow: {{dms: pairing}}` in agents/{name}.yaml.")
    rows = [
        (
            p["user_name"],
            p["user_id"],
            f"waits with {p['code']}, {format_duration(p['expires_at'] - now)} left",
        )
        for p in listing["waiting"]
    ] + [
        (p["user_name"], p["user_id"], f"paired {format_duration(now - p['approved_at'])} ago")
        for p in listing["paired"]
    ]
    if rows:
        say_table(["USER", "ID", "STATE"], rows)
    else:
        say(f"Nobody is paired with {name}, and nobody waits.")
