"""Changes the `allow` lists of one agent, or of all."""

from collections.abc import Mapping, Sequence

from counsel.config.editing import Keys
from counsel.config.load import Config, load_config
from counsel.config.paths import Paths
from counsel.config.values import parse_id
from counsel.core.askers import is_person
from counsel.ctl.agents import chosen
from counsel.ctl.setup import leavers
from counsel.ctl.setup.applying import changing, tell_teammates
from counsel.ctl.setup.drafts import Draft, as_list
from counsel.ctl.setup.names import Kind, as_id
from counsel.ctl.setup.platforms import names_seen_by

Lists = Mapping[Kind, Sequence[str]]


def ids_of(given: Lists, configs: Sequence[Config]) -> dict[Kind, list[str]]:
    """Replace each name by its id. Only a name needs the chat platform."""
    if all(as_id(one) for written in given.values() for one in written):
        return {kind: list(map(parse_id, written)) for kind, written in given.items()}
    listed = {id_ for config in configs for id_ in (*config.agent.allow.users, *config.agent.allow.bots)}
    with names_seen_by(configs[0]) as names:
        return {
            kind: [as_id(one) or names.find(one, kind, listed=sorted(listed)).id for one in written]
            for kind, written in given.items()
        }


def person_id(written: str) -> str:
    """The id of a person who is given by id or by name, or that of an asker who is no person."""
    if id_ := as_id(written):
        return id_
    if not is_person(written):
        return written
    configs = [load_config(Paths.find(), name, with_secrets=False) for name in chosen(None)]
    return ids_of({"users": [written]}, configs)["users"][0]


def change(configs: Sequence[Config], ids: Lists, dms: str | None, *, remove: bool, for_all: bool) -> None:
    """With `for_all`, change `defaults` too, so that it holds for agents that are added later."""
    paths = configs[0].paths
    team, agents = Draft.of_team(paths), [Draft.of_agent(paths, config.name) for config in configs]
    for kind, wanted in ids.items():
        inherited = as_list(team.get("defaults", "allow", kind))
        if for_all:
            _change_list(team, ("defaults", "allow", kind), inherited, wanted, remove=remove)
        for agent in agents:
            own = agent.get("allow", kind)
            if own is not None or not for_all:
                # An agent's list replaces that of `defaults`, so it begins as a copy.
                listed = inherited if own is None else as_list(own)
                _change_list(agent, ("allow", kind), listed, wanted, remove=remove)
    if for_all:
        team.set(("defaults", "allow", "dms"), dms)
    for agent in agents:
        if not for_all or agent.get("allow", "dms"):
            agent.set(("allow", "dms"), dms)
    with changing(paths, [config.name for config in configs]) as changes:
        for draft in (team, *agents):
            draft.save(changes)
    if remove and changes.files and not for_all:  # a teammate may be doing work for them
        tell_teammates(paths, but=[configs[0].name])
        for teammate in configs[0].local_teammates:
            leavers.say_what_ended(teammate.name)


def _change_list(draft: Draft, keys: Keys, listed: list[str], ids: Sequence[str], *, remove: bool) -> None:
    kept = [entry for entry in listed if not (remove and parse_id(entry) in ids)]
    added = [id_ for id_ in dict.fromkeys(ids) if not remove and id_ not in map(parse_id, listed)]
    if kept + added != listed:
        draft.set(keys, kept + added)
