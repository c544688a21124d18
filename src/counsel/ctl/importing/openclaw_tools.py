"""Reads what OpenClaw's tool policy kept an agent from doing.

OpenClaw can set a policy for one provider, channel or sender. Counsel cannot, so each holds everywhere.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from counsel.core.types import Json
from counsel.ctl.importing.rights import Ability, Rights
from counsel.ctl.importing.settings import dig, first, is_off, listing, mapping

# The names by which a policy can allow or deny each: the tool's own, and those of its groups.
_NAMES = {
    Ability.SHELL: ("exec", "bash", "group:runtime"),
    Ability.READ: ("read", "group:fs"),
    Ability.WRITE: ("write", "group:fs"),
    Ability.EDIT: ("edit", "group:fs"),
    Ability.SEARCH: ("web_search", "group:web", "group:openclaw"),
    Ability.FETCH: ("web_fetch", "group:web", "group:openclaw"),
    Ability.SCHEDULE: ("cron", "automations", "group:automation", "group:openclaw"),
    Ability.SUBAGENTS: ("sessions_spawn", "group:sessions", "group:openclaw"),
    Ability.DELEGATE: ("sessions_send", "group:sessions", "group:openclaw"),
    Ability.MESSAGE: ("message", "group:messaging", "group:openclaw"),
    Ability.IMAGES: ("image_generate", "group:media", "group:openclaw"),
    Ability.RECALL: ("memory_search", "group:memory", "group:openclaw"),
}
# A profile that is not listed, such as `minimal`, gives none.
_PROFILES = {
    "full": set(Ability),
    "coding": set(Ability) - {Ability.MESSAGE},
    "messaging": {Ability.MESSAGE, Ability.DELEGATE},
}


def keys_of(settings: Json, entry: Json, places: Sequence[Json], approvals: Sequence[Json]) -> Json:
    """Return the agent's keys for Counsel.

    `entry` is its own section, `places` are its server and channels, and `approvals` are its own section
    of exec-approvals.json and the defaults there.
    """
    rights, own, general = Rights(), mapping(entry, "tools"), mapping(settings, "tools")
    sandboxes = mapping(entry, "sandbox"), mapping(settings, "agents", "defaults", "sandbox")

    def tools(*keys: str) -> Any:
        return first(dig(own, *keys), dig(general, *keys))

    def sandbox(*keys: str) -> Any:
        return first(*(dig(each, *keys) for each in sandboxes))

    is_sandboxed = sandbox("mode") not in (None, "off")
    _apply_profile(rights, tools("profile"), listing(general, "alsoAllow") + listing(own, "alsoAllow"))
    for policy in (general, own):
        _apply_lists(rights, policy)
    for policy in _narrower_policies([general, own], places, is_sandboxed=is_sandboxed):
        _apply_profile(rights, dig(policy, "profile"), listing(policy, "alsoAllow"))
        _apply_lists(rights, policy)
    for key, ability in (("search", Ability.SEARCH), ("fetch", Ability.FETCH)):
        if is_off(tools("web", key, "enabled")):
            rights.forbid([ability])
    if is_off(dig(general, "agentToAgent", "enabled")):
        rights.forbid([Ability.DELEGATE])
    if is_off(dig(settings, "cron", "enabled")):
        rights.forbid([Ability.SCHEDULE])
    for key in ("security", "mode", "ask"):
        for value in (tools("exec", key), first(*(dig(each, key) for each in approvals))):
            if value == "deny":
                rights.forbid([Ability.SHELL])
            elif value not in (None, "full", "off"):
                rights.ask_before([Ability.SHELL])
    if is_sandboxed and sandbox("workspaceAccess") == "ro":
        rights.forbid([Ability.WRITE, Ability.EDIT])
    is_offline = is_sandboxed and sandbox("docker", "network") in (None, "none")
    return {**rights.keys(), "network.mode": "listed" if is_offline else None}


def _narrower_policies(tools: Sequence[Json], places: Sequence[Json], *, is_sandboxed: bool) -> Iterator[Any]:
    for section in tools:
        if is_sandboxed:
            yield dig(section, "sandbox", "tools")
        providers = mapping(section, "byProvider")
        yield from (providers.get(name) for name in providers)
    for section in (*tools, *places):
        senders = mapping(section, "toolsBySender")
        yield from (senders.get(name) for name in senders)
    yield from (dig(place, "tools") for place in places)


def _apply_profile(rights: Rights, profile: object, also: list[Any]) -> None:
    if profile:
        rights.forbid(set(Ability) - _PROFILES.get(str(profile).lower(), set()) - _named(also))


def _apply_lists(rights: Rights, policy: Any) -> None:
    rights.forbid(_named(listing(policy, "deny")))
    if allowed := listing(policy, "allow"):
        rights.forbid(set(Ability) - _named([*allowed, *listing(policy, "alsoAllow")]))


def _named(patterns: list[Any]) -> set[Ability]:
    """A wildcard stands for tools, and not for their groups."""
    wanted = [str(pattern).strip().lower() for pattern in patterns]
    return {
        ability
        for ability, names in _NAMES.items()
        if any(pattern in names or fnmatchcase(names[0], pattern) for pattern in wanted)
    }
