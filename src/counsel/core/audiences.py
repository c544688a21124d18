"""Who may read what. An audience is the unit of privacy: all of the team's chats, or one private chat."""

from collections.abc import Iterable
from dataclasses import dataclass, field

_TEAM_KEY = "team"
_GUEST_PREFIX = "guest-"


@dataclass(frozen=True)
class Audience:
    chat_id: str = ""  # of the private channel, thread or DM; empty for the team
    is_guest: bool = False  # the DM of a paired person who is not listed

    @classmethod
    def from_key(cls, key: str) -> "Audience":
        return (
            TEAM if key == _TEAM_KEY else cls(key.removeprefix(_GUEST_PREFIX), key.startswith(_GUEST_PREFIX))
        )

    @property
    def key(self) -> str:
        """The text under which the audience is stored."""
        return _GUEST_PREFIX * self.is_guest + self.chat_id or _TEAM_KEY

    @property
    def is_private(self) -> bool:
        return bool(self.chat_id)


TEAM = Audience()
HIDDEN = "(private)"  # stands in a list for a text that its reader may not read


def may_read(reader: Audience, source: Audience) -> bool:
    """Whether what belongs to `source` may be shown to `reader`. Every door out of a chat asks this."""
    return reader.chat_id == source.chat_id if source.is_private else not reader.is_guest


@dataclass(frozen=True)
class Member:
    id: str
    roles: frozenset[str] = frozenset()
    is_bot: bool = False
    names: tuple[str, ...] = ()  # the account's name first
    is_outsider: bool = False  # a guest or somebody of another organisation, who sees only what names them


@dataclass(frozen=True)
class Viewers:
    """Who can see a channel. The fields are in order of precedence: the first that names a person decides."""

    administrators: frozenset[str] = field(default=frozenset(), compare=False)  # people and roles
    allowed_people: frozenset[str] = frozenset()
    denied_people: frozenset[str] = frozenset()
    allowed_roles: frozenset[str] = frozenset()
    denied_roles: frozenset[str] = frozenset()
    default_roles: frozenset[str] = frozenset()  # these see every channel that does not deny them
    everyone: bool = False
    has_outsiders: bool = False

    @property
    def is_open(self) -> bool:
        """Whether every member of the server can see it, and nobody else."""
        return self.everyone and not (self.denied_people or self.denied_roles or self.has_outsiders)

    def include(self, member: Member) -> bool:
        if self.administrators & {member.id, *member.roles} or member.id in self.allowed_people:
            return True
        if member.id in self.denied_people or member.is_outsider:
            return False
        if member.roles & self.allowed_roles:
            return True
        return not member.roles & self.denied_roles and (
            self.everyone or bool(member.roles & self.default_roles)
        )

    def include_role(self, role_id: str, denied: Iterable[Member]) -> bool:
        """Whether every holder of the role is sure to see it. `denied` are the `denied_people`."""
        if role_id in self.administrators:
            return True
        if any(
            role_id in member.roles and not member.is_bot and not self.include(member) for member in denied
        ):
            return False
        # A holder may also have any of the denied roles.
        return self.include(Member("", frozenset({role_id, *self.denied_roles})))

    def cover(self, other: "Viewers", named: Iterable[Member]) -> bool:
        """Return whether everyone who can see the channel `other` can see this channel too.

        `named` are the people whom either channel's permissions name.
        """
        if other.has_outsiders:
            return False
        if self.is_open or self == other:
            return True
        named = [member for member in named if not member.is_bot]
        if other.everyone or any(other.include(member) and not self.include(member) for member in named):
            return False
        return all(self.include_role(role, ()) for role in other.allowed_roles | other.default_roles)
