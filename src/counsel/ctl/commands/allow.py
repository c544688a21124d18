import click

from counsel.config.paths import Paths
from counsel.ctl.agents import EVERY_AGENT, agent_argument, chosen
from counsel.ctl.output import say
from counsel.ctl.setup.options import yes_option

Given = tuple[str, ...]


@click.command()
@agent_argument(or_all=True)
@click.option("--user", "users", metavar="NAME|ID", multiple=True, help="A person.")
@click.option("--role", "roles", metavar="NAME|ID", multiple=True, help="All who have a role.")
@click.option("--bot", "bots", metavar="NAME|ID", multiple=True, help="A bot, as a teammate.")
@click.option(
    "--dms",
    type=click.Choice(["allowlist", "disabled", "pairing"], case_sensitive=False),
    help="Who may send it DMs.",
)
@click.option("--remove", is_flag=True, help="Take those people, roles and bots off the lists instead.")
@yes_option
def command(
    name: str, users: Given, roles: Given, bots: Given, dms: str | None, remove: bool, yes: bool
) -> None:
    """Show or change who may command an agent.

    NAME is an agent, or `all` for every agent, including those that you add later. The change is live at
    once, and the files keep their comments. Repeat a flag for several people. Before it adds people, it says
    what they will be able to read. After it removes people, it says which of their work has ended.
    """
    from counsel.config.load import load_config
    from counsel.ctl.setup import allowing
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.setup.newcomers import consequences

    paths = Paths.find()
    for_all = name == EVERY_AGENT and name not in paths.agent_names()
    names = chosen(None if for_all else name)
    configs = [load_config(paths, one, with_secrets=False) for one in names]
    ids = allowing.ids_of({"users": users, "roles": roles, "bots": bots}, configs)
    owners, lists = configs[0].team.owners, [config.agent.allow for config in configs]
    new_users = [id_ for id_ in ids["users"] if any(id_ not in (*one.users, *owners) for one in lists)]
    new_roles = [id_ for id_ in ids["roles"] if any(id_ not in one.roles for one in lists)]
    if (new_users or new_roles) and not remove:
        say("\n".join(consequences(configs, new_users, new_roles)))
        if not Asker(yes).confirm("Add them?"):
            raise click.Abort
    if dms or any(ids.values()):
        allowing.change(configs, ids, dms, remove=remove, for_all=for_all)
    say(f"owners: {', '.join(owners)}")
    for one in names:
        allow, label = load_config(paths, one, with_secrets=False).agent.allow, f"{one} " * for_all
        for kind in ids:
            say(f"{label}{kind}: {', '.join(getattr(allow, kind)) or 'none'}")
        say(f"{label}dms: {allow.dms}")
    if remove and set(ids["users"]) & set(owners):
        say("An owner commands every agent all the same. Change the owners with: counselctl setup --owner ID")
