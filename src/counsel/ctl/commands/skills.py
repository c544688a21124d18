import time

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.output import say, say_json, say_table, warn

_agent_option = click.option("--agent", metavar="NAME", help="That agent's own skill. Default: the team's.")


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print the skills and the open proposals.")
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List, install and undo skills, and answer agents' proposals for them.

    A change is live at each agent's next turn, with no restart.
    """
    if not context.invoked_subcommand:
        context.invoke(list_, as_json=as_json)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the skills and the open proposals.")
def list_(as_json: bool) -> None:
    """List the skills, and the proposals that wait for an answer."""
    from counsel.ctl import team_skills
    from counsel.features.team.skills.library import Library

    library = Library(Paths.find())
    installed = list(filter(None, map(library.describe, library.skills())))
    configured, pending = team_skills.configured(), team_skills.proposals()
    if as_json:
        say_json({"installed": installed, "configured": configured, "pending": pending})
        return
    rows = [(s["name"], s["agent"] or "the team", s["version"], s["description"][:100]) for s in installed]
    rows += [(s["name"], s["agent"], "-", f"listed in its config, from {s['folder']}") for s in configured]
    if rows:
        say_table(["SKILL", "FOR", "VERSION", "ABOUT"], rows)
    else:
        say("There are no skills yet. Add one with: counselctl skills install FOLDER")
    if pending:
        say()
        asked = [(p["id"], p["agent"], p["name"], p["scope"], p["why"]) for p in pending]
        say_table(["PROPOSAL", "BY", "SKILL", "FOR", "WHY"], asked)


@command.command()
@click.argument("what", metavar="SKILL|PROPOSAL")
@_agent_option
@click.option("--version", "number", type=click.IntRange(1), help="An earlier version, as `log` numbers it.")
@click.option("--diff", "as_diff", is_flag=True, help="Print what that version changed.")
def show(what: str, agent: str | None, number: int | None, as_diff: bool) -> None:
    """Print a skill's files, or all that a proposal would change."""
    from counsel.ctl import team_skills
    from counsel.features.team.skills import contents
    from counsel.features.team.skills.library import Library

    if proposed := [proposal for proposal in team_skills.proposals() if proposal["id"] == what]:
        say(proposed[0]["diff"])
        return
    library = Library(Paths.find())
    skill = team_skills.find_skill(library, what, agent)
    version = library.version(skill, number or library.latest_number(skill))
    if as_diff:
        before = library.version(skill, version.number - 1).files if version.number > 1 else {}
        say(contents.diff(before, version.files))
    else:
        say(contents.whole_text(version.files) or f"{skill.name} is removed in version {version.number}.")


@command.command()
@click.argument("name", metavar="SKILL")
@_agent_option
def log(name: str, agent: str | None) -> None:
    """List a skill's versions, with where each came from and who approved it."""
    from counsel.ctl import team_skills
    from counsel.features.team.skills.library import Library

    library = Library(Paths.find())
    skill = team_skills.find_skill(library, name, agent)
    versions = [library.version(skill, number) for number in range(library.latest_number(skill), 0, -1)]
    rows = [
        (v.number, time.strftime("%Y-%m-%d %H:%M", time.localtime(v.at)), v.approved_by, v.origin)
        for v in versions
    ]
    say_table(["VERSION", "WHEN", "APPROVED BY", "ORIGIN"], rows)


@command.command()
@click.argument("source", metavar="FOLDER|URL")
@_agent_option
@click.option("--commit", help="The whole id of the commit to take. URL#COMMIT says the same.")
@click.option("--path", default="", help="The skill's folder inside the repository.")
def install(source: str, agent: str | None, commit: str | None, path: str) -> None:
    """Install a skill from a folder, or from a git URL that is pinned to a commit.

    It is copied, so later changes at the source have no effect until you install it again.
    """
    from counsel.ctl import skill_sources, team_skills
    from counsel.ctl.team_memory import person
    from counsel.features.team.skills import contents
    from counsel.features.team.skills.library import Skill

    agent, library = team_skills.known_agent(agent), team_skills.library_to_change()
    found = skill_sources.read(source, commit, path)
    skill = Skill(found.name, agent)
    if library.files(skill) == found.files:
        say(f"{skill.name} is installed already, and is the same.")
        return
    latest = library.latest_number(skill)
    version = library.install(skill, found.files, after=latest, origin=found.origin, by=person())
    say(f"Installed {skill.name} for {skill.holder}, as version {version.number}.")
    if contents.runs_unasked(found.files):
        warn(f"It has hooks, commands or allowed-tools. Read it with: counselctl skills show {skill.name}")


@command.command()
@click.argument("name", metavar="SKILL")
@_agent_option
def undo(name: str, agent: str | None) -> None:
    """Take back a skill's latest change. Run it again to go further back."""
    from counsel.ctl import team_skills
    from counsel.ctl.team_memory import person

    library = team_skills.library_to_change()
    skill = team_skills.find_skill(library, name, agent)
    version = library.undo(skill, person())
    say(f"{skill.name} is {'restored' if version.files else 'removed'} for {skill.holder}: {version.origin}.")


@command.command()
@click.argument("name", metavar="SKILL")
@_agent_option
def remove(name: str, agent: str | None) -> None:
    """Take a skill away. `undo` brings it back."""
    from counsel.ctl import team_skills
    from counsel.ctl.team_memory import person

    library = team_skills.library_to_change()
    skill = team_skills.find_skill(library, name, agent)
    if not library.files(skill):
        raise CounselError(f"{skill.name} is removed already.")
    library.install(skill, {}, after=library.latest_number(skill), origin="removed", by=person())
    say(f"Removed {skill.name} for {skill.holder}.")


@command.command()
@click.argument("proposal")
def approve(proposal: str) -> None:
    """Install what an agent has proposed. Read it first with `show`."""
    from counsel.ctl import team_skills
    from counsel.ctl.team_memory import person

    say(team_skills.answer(proposal, "approve", person()))


@command.command()
@click.argument("proposal")
def reject(proposal: str) -> None:
    """Turn down what an agent has proposed."""
    from counsel.ctl import team_skills
    from counsel.ctl.team_memory import person

    say(team_skills.answer(proposal, "reject", person()))
