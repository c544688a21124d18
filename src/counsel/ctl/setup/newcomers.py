"""What follows from listing more people."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.ctl.agents import ask


def consequences(configs: Sequence[Config], users: list[str], roles: list[str]) -> Iterator[str]:
    """`configs` are those of the agents that will list them."""
    config, through = configs[0], ", ".join(config.name for config in configs)
    team = config.team
    yield (
        f"Through {through}, they will be able to read the team's memory, its workspace, the shared "
        "folders, and what was said in the team's chats. Private chats stay closed to them."
    )
    if named := [f"the DMs of the owner {id_}" if id_ in team.owners else id_ for id_ in team.team_chats]:
        yield f"That includes what `team_chats` names: {', '.join(named)}."
    for name in dict.fromkeys([config.name, *config.paths.agent_names()]):
        with suppress(CounselError):
            closing = ask(name, "homes_closed_to", users=users, roles=roles)
            break
    else:
        yield "A home channel that they cannot see turns private. No agent is connected to say which."
        return
    if not closing:
        yield "No home channel turns private."
        return
    yield (
        f"They cannot see {', '.join(closing.values())}, which would turn private: there the agent would "
        "begin afresh, and could not change the team's files. To avoid that, let them see it first, or "
        f"put `team_chats: [{', '.join([*team.team_chats, *closing])}]` in counsel.yaml."
    )
