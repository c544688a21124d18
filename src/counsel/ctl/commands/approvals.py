import click

from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument(required=False)
@click.option("--revoke", metavar="NUMBER", help="Take back one of that agent's saved rules.")
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each agent.")
def command(name: str | None, revoke: str | None, as_json: bool) -> None:
    """List open approval requests, and the rules that Always has saved."""
    from counsel.ctl.team import live_or_published

    if revoke:
        if name is None:
            raise click.UsageError(
                "Name the agent whose rule it is: counselctl approvals NAME --revoke NUMBER"
            )
        say(f"Revoked: {ask(name, 'approvals_revoke', rule_id=revoke)}")
        return
    nothing: dict[str, object] = {"pending": [], "rules": []}
    agents = [{"name": agent, **live_or_published(agent, "approvals", nothing)} for agent in chosen(name)]
    if as_json:
        say_json(agents)
        return
    pending = [
        (agent["name"], format_duration(clock.now() - item["since"]), item["what"], item["link"] or "-")
        for agent in agents
        for item in agent["pending"]
    ]
    if pending:
        say_table(["AGENT", "WAITED", "REQUEST", "LINK"], pending)
    else:
        say("Nothing waits for an answer.")
    if rules := [(agent["name"], rule["id"], rule["rule"]) for agent in agents for rule in agent["rules"]]:
        say()
        say_table(["AGENT", "NUMBER", "ALWAYS ALLOWED"], rules)
