import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.output import say, warn

_STAYS = (
    "backups, until they are replaced or deleted",
    "the team's memory and its git history, with any remote. Search it with: counselctl memory search NAME",
    "files that agents wrote in shared workspaces, and the memory of closed channels",
    "what others wrote about them, the agents' older answers, threads' names, and the registry's values",
    "their id in the audit record and the books of spend, and their id and name in the journal",
    "the messages on the chat platform itself, and what the model's provider keeps",
)


@click.command()
@click.option("--person", required=True, metavar="NAME|ID", help="Whose data to remove.")
@click.option("--yes", "-y", is_flag=True, help="Remove it without asking.")
def command(person: str, yes: bool) -> None:
    """Remove a person's private data and their words from this host.

    It covers every agent, also stopped and removed ones. It first shows what it will remove and what it
    cannot, and asks. A running agent pauses meanwhile, and then starts its turns again.
    """
    from counsel.core.askers import is_person
    from counsel.ctl import host
    from counsel.ctl.erasing.agent import Erasure, agents_with_data
    from counsel.ctl.setup.allowing import person_id
    from counsel.ctl.setup.asking import Asker
    from counsel.ctl.team_memory import person as operator

    paths = Paths.find()
    host.require_root(paths)
    if not is_person(id_ := person_id(person)):
        raise CounselError(f"{person} is no person. Give a person's name or id.")
    erasures = [Erasure(paths, name, id_) for name in agents_with_data(paths)]
    say(f"This ends all work of {id_}, and removes for good:")
    for erasure in erasures:
        try:
            lines = erasure.preview() or ["no message or DM of theirs is on record"]
        except CounselError as error:
            lines = [f"cannot tell. {error}"]
        say("\n".join(f"  {erasure.name}: {line}" for line in lines))
    say("It cannot remove:")
    damaged = [f"the damaged database {path}" for one in erasures for path in one.damaged_databases()]
    say("\n".join(f"  {line}" for line in (*_STAYS, *damaged)))
    if not (yes or Asker().confirm("Erase?", False)):
        raise CounselError("Nothing was changed. To erase without a question, add --yes.")
    failed = []
    for erasure in erasures:
        try:
            ended = erasure.run(operator())
            say(f"Erased at {erasure.name}." + f" It ended {', '.join(ended)}." * bool(ended))
        except (CounselError, OSError) as error:
            failed.append(erasure.name)
            warn(f"{erasure.name}: {error}")
    if failed:
        raise CounselError(f"Data of theirs is left at {', '.join(failed)}. Mend that, and run this again.")
    say(f"If they are still listed, take away their access: counselctl allow all --user {id_} --remove")
