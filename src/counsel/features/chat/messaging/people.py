"""Writing first to a person, in their DM."""

from counsel.core import markup
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.routing import Sender
from counsel.runtime.runtime import Runtime

_MOST_LOOKED_UP = 50


async def open_dm(runtime: Runtime, user: str) -> str:
    """The id of the DM with a listed person, who is given by id, mention or name."""
    if not runtime.access.policy.dms:
        raise CounselError("DMs are off. Mention the person in a channel, or have `allow.dms` changed.")
    wanted = markup.unwrapped(user).lstrip("@")
    user_id = wanted if runtime.chat.is_id(wanted) else await _id_of(runtime, wanted)
    if await runtime.access.standing(user_id, in_dm=True) is Sender.STRANGER:
        raise CounselError(f"{user_id} is not a listed person, so you cannot write to them. Ask an owner.")
    return (await runtime.chat.platform.open_dm(user_id)).id


async def _id_of(runtime: Runtime, name: str) -> str:
    policy, wanted = runtime.access.policy, name.casefold()
    if wanted == "owner" and len(policy.owners) == 1:
        return next(iter(policy.owners))
    people: dict[str, list[str]] = {}
    for user_id in [*sorted(policy.owners), *sorted(policy.users - policy.owners)][:_MOST_LOOKED_UP]:
        if member := await runtime.chat.directory.member(user_id):
            people[user_id] = list(member.names)
    found = [user_id for user_id, names in people.items() if wanted in map(str.casefold, names)]
    if len(found) != 1:
        choices = ", ".join(f"{people[user_id][0]} ({user_id})" for user_id in found or people)
        raise CounselError(f"{shorten(name, 40)} does not name one listed person. Give an id: {choices}.")
    return found[0]
