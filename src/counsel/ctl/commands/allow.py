import click

from counsel.config.paths import Paths
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say
from counsel.ctl.setup.options import discord_id, yes_option

Ids = tuple[str, ...]


@click.command()
@agent_argument()
@click.option("--user", "users", type=discord_id, metavar="ID", multiple=True, help="A person.")
@click.option("--role", "roles", type=discord_id, metavar="ID", multiple=True, help="All who have a role.")
@click.option("--bot", "bots", type=discord_id, metavar="ID", multiple=True, help="A bot, as a teammate.")
@click.option(
    "--dms",
    type=click.Choice(["allowlist", "disabled", "pairing"], case_sensitive=False),
    help="Who may send it DMs.",
)
@click.option("--remove", is_flag=True, help="Take those people, roles and bots off the lists instead.")
@yes_option
def command(name: str, users: Ids, roles: Ids, bots: Ids, dms: str | None, remove: bool, yes: bool) -> None:
    """Show or change who may command an agent.

    The change is live at once, and the file keeps its comments. Repeat a flag for several ids.
    Before it adds people, it says what they will be able to read.
    """
    from counsel.config.load import load_config
    from counsel.config.values import parse_id
    from counsel.ctl.setup.applying import changing
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.drafts import Draft, as_list
    from counsel.ctl.setup.newcomers import consequences

    paths, given = Paths.find(), {"users": users, "roles": roles, "bots": bots}
    config = load_config(paths, name, with_secrets=False)
    new_users = [id_ for id_ in users if id_ not in (*config.agent.allow.users, *config.team.owners)]
    new_roles = [id_ for id_ in roles if id_ not in config.agent.allow.roles]
    if (new_users or new_roles) and not remove:
        say("\n".join(consequences(config, new_users, new_roles)))
        if not Asker(yes).confirm("Add them?"):
            raise click.Abort
    if dms or any(given.values()):
        agent = Draft.of_agent(paths, name)
        for kind, ids in given.items():
            # An agent's list replaces that of `defaults`, so it begins as a copy.
            listed = as_list(agent.get("allow", kind)) or list(getattr(config.agent.allow, kind))
            kept = [entry for entry in listed if not (remove and parse_id(entry) in ids)]
            added = [id_ for id_ in dict.fromkeys(ids) if not remove and id_ not in map(parse_id, listed)]
            if kept + added != listed:
                agent.set(("allow", kind), kept + added)
        agent.set(("allow", "dms"), dms)
        with changing(paths, [name]) as changes:
            agent.save(changes)
        config = load_config(paths, name, with_secrets=False)
    allow = config.agent.allow
    for kind, ids in {"owners": config.team.owners, **{kind: getattr(allow, kind) for kind in given}}.items():
        say(f"{kind}: {', '.join(ids) or 'none'}")
    say(f"dms: {allow.dms}")
    if remove and set(users) & set(config.team.owners):
        say("An owner commands every agent all the same. Change the owners with: counselctl setup --owner ID")
