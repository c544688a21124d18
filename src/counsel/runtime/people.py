"""Gives each asker the powers and the cap that the config has for them now."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from counsel.chat.chats import Chats
from counsel.chat.interaction import Interaction
from counsel.config.keys.people import Rights, rights_of
from counsel.config.load import Config
from counsel.core.askers import UNKNOWN, Asker, Powers, least
from counsel.core.errors import CounselError
from counsel.core.routing import Sender
from counsel.core.types import Json, Message
from counsel.store.database import Database

_SEEN = "people_seen"


@dataclass(kw_only=True)
class People:
    config: Callable[[], Config]
    chat: Chats
    db: Database

    @cached_property
    def _seen(self) -> Json:
        """The name and the roles of each person who is listed or has asked for something, by id."""
        return dict(self.db.get(_SEEN, {}))

    def note(self, person: Asker) -> None:
        if self._seen.get(person.id) != (facts := {"name": person.name, "roles": list(person.roles)}):
            self._seen[person.id] = facts
            self.db.put(_SEEN, self._seen)

    def forget(self, person_id: str) -> None:
        if self._seen.pop(person_id, None):
            self.db.put(_SEEN, self._seen)

    def known(self) -> list[Asker]:
        """Return the listed people, as far as they are known. One whose name is not goes by their id."""
        policy = self.config().policy
        everybody: Json = {
            id_: {"name": id_, "roles": []} for id_ in sorted(policy.owners | policy.users)
        } | self._seen
        return [
            self.current(Asker(id_, facts["name"], roles=tuple(facts["roles"])))
            for id_, facts in everybody.items()
            if policy.person(id_, frozenset(facts["roles"])) is not Sender.STRANGER
        ]

    def rights(self, asker: Asker) -> Rights:
        """An owner always has full powers, and no role's cap."""
        team = self.config().team
        if asker.id == UNKNOWN.id:
            return Rights(least(Powers(entry.powers) for entry in team.people.values()), None)
        if not asker.is_person:
            return Rights(asker.powers, None)
        if asker.id in team.owners:
            return replace(rights_of(team.people, asker.id, ()), powers=Powers.FULL)
        return rights_of(team.people, asker.id, asker.roles)

    def current(self, asker: Asker) -> Asker:
        """Return the asker with the powers of today's config, by the roles that they had when last seen."""
        powers = self.rights(asker).powers
        return asker if powers is asker.powers else replace(asker, powers=powers)

    async def refreshed(self, asker: Asker) -> Asker:
        """Like `current`, but look the roles up too. Use it for work that was stored long ago."""
        if asker.is_person and self.roles_matter(asker.id):
            asker = replace(asker, roles=tuple(sorted(await self.chat.directory.roles_of(asker.id))))
        return self.current(asker)

    def roles_matter(self, person_id: str) -> bool:
        team = self.config().team
        return person_id not in team.owners and bool(team.people.keys() - {person_id})

    def author_of(self, message: Message) -> Asker:
        author = Asker(
            message.author_id,
            message.author_name,
            link=self.chat.link(message.chat.id, message.id),
            roles=tuple(sorted(message.author_roles)),
            chat_id=message.chat.id,
            message_id=message.id,
            asked_at=message.sent_at,
        )
        return self.current(author)

    async def asker_of(self, interaction: Interaction) -> Asker:
        asker = Asker(interaction.user_id, interaction.user_name, roles=tuple(sorted(interaction.roles)))
        return self.current(asker) if asker.roles else await self.refreshed(asker)

    async def require_full(self, interaction: Interaction, action: str) -> None:
        """`action` completes "You need full powers to …"."""
        if (await self.asker_of(interaction)).powers is not Powers.FULL:
            raise CounselError(f"You need full powers to {action}, and yours are `report`. Ask an owner.")

    async def is_approver(self, interaction: Interaction) -> bool:
        roles = interaction.roles or await self.chat.directory.roles_of(interaction.user_id)
        return self.config().is_approver(interaction.user_id, roles)

    async def require_say_over(self, interaction: Interaction, askers: Iterable[Asker], action: str) -> None:
        """Only the one who asked for the work, an approver or an owner may end it."""
        others = {asker.name for asker in askers if asker.id != interaction.user_id}
        if others and not await self.is_approver(interaction):
            names = " and ".join(sorted(others))
            raise CounselError(
                f"This work is for {names}. Only its asker, an approver or an owner can {action}."
            )

    def may_share_a_turn(self, first: Asker, other: Asker) -> bool:
        """A turn has one set of powers and is booked to one asker, so nobody may gain by joining it."""
        if first.powers is not other.powers:
            return False
        return first.id == other.id or not any(self.rights(asker).daily_usd for asker in (first, other))
