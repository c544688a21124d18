"""How `counselctl` finds a skill or a proposal by what the operator typed."""

from contextlib import suppress

from counsel.config.paths import Paths
from counsel.config.problems import suggest
from counsel.control.client import NotRunning
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl import host
from counsel.ctl.agents import ask
from counsel.features.team.skills.library import Library, Skill


def library_to_change() -> Library:
    paths = Paths.find()
    if not paths.team.exists() or paths.mode == "system":
        host.prepare_team(paths)
    return Library(paths)


def known_agent(name: str | None) -> str | None:
    names = Paths.find().agent_names()
    if name and name.lower() not in names:
        raise CounselError(f"There is no agent called {name}. {suggest(name, names)}")
    return name.lower() if name else None


def find_skill(library: Library, name: str, agent: str | None) -> Skill:
    """That agent's own. With no agent it is the team's, or else the only one of that name."""
    skills = library.skills()
    named = [skill for skill in skills if skill.name == name.lower()]
    if (wanted := Skill(name.lower(), agent and agent.lower())) in named:
        return wanted
    if len(named) == 1 and not agent:
        return named[0]
    if named:
        holders = ", ".join(skill.holder for skill in named)
        raise CounselError(f"{name} is a skill of {holders}. Use --agent for an agent's own only.")
    advice = suggest(name, {skill.name for skill in skills}) if skills else "See: counselctl skills"
    raise CounselError(f"No skill {name[:80]} is installed. {advice}")


def proposals() -> list[Json]:
    """Those of the agents that run."""
    found = []
    for name in Paths.find().agent_names():
        with suppress(NotRunning):
            found += [{"agent": name, **proposal} for proposal in ask(name, "skills")["pending"]]
    return found


def answer(proposal_id: str, verdict: str, by: str) -> str:
    for proposal in proposals():
        if proposal["id"] == proposal_id:
            return str(
                ask(proposal["agent"], "skills_answer", proposal_id=proposal_id, answer=verdict, by=by)
            )
    raise CounselError(f"No running agent has a proposal {proposal_id[:40]}. See: counselctl skills")


def configured() -> list[Json]:
    """The folders that agents' configs list under `skills`."""
    from counsel.config.load import load_config

    paths, found = Paths.find(), []
    for agent in paths.agent_names():
        with suppress(CounselError):
            names = load_config(paths, agent, with_secrets=False).agent.skills
            found += [{"name": n, "agent": agent, "folder": str(paths.config / "skills" / n)} for n in names]
    return found
