"""Finds the id of a person or a role that an operator has given by name."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Protocol

from counsel.config.values import parse_id
from counsel.core.audiences import Member
from counsel.core.errors import CounselError, Refused
from counsel.ctl.output import warn

Kind = Literal["users", "roles", "bots"]  # the keys of `allow`

_NOUNS = {"users": "person", "roles": "role", "bots": "bot"}
_LONGEST_NAME = 100


class Lookup(Protocol):
    """A bot of either platform."""

    name: str
    how_to_copy_id: str

    def roles(self, server: str, /) -> dict[str, str]: ...

    def search_members(self, server: str, start: str, /) -> list[Member]: ...

    def user(self, user_id: str, /) -> Member | None: ...


@dataclass(frozen=True)
class Found:
    kind: Kind
    id: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"the {_NOUNS[self.kind]} {' / '.join(dict.fromkeys(self.names))} ({self.id})"


def as_id(written: str) -> str | None:
    with suppress(ValueError):
        return parse_id(written)
    return None


@dataclass(frozen=True)
class Names:
    bot: Lookup
    server: str

    def find(self, written: str, *kinds: Kind, listed: Iterable[str] = ()) -> Found:
        """Return the one person, role or bot of these kinds that has this name or id.

        Anybody can take a colleague's nickname, so several matches are refused. `listed` are the ids of
        people who are searched as well, since they may have left the server.
        """
        name = written.strip().removeprefix("@").casefold()
        if not 0 < len(name) <= _LONGEST_NAME:
            raise CounselError(f"A name has 1 to {_LONGEST_NAME} characters.")
        known = self._roles() if "roles" in kinds else []
        if id_ := as_id(written):
            return next((role for role in known if role.id == id_), Found("users", id_, (id_,)))
        if set(kinds) != {"roles"}:
            known += [*self._users(listed), *self._members(name)]
        candidates = list({one.id: one for one in known if one.kind in kinds}.values())
        matches = [one for one in candidates if name in map(str.casefold, one.names)]
        if len(matches) == 1:
            warn(f"Found {matches[0]}.")
            return matches[0]
        if matches:
            raise CounselError(f"Several are called {written}: {', '.join(map(str, matches))}. Give the id.")
        near = [str(one) for one in candidates if any(name in other.casefold() for other in one.names)]
        hint = f"Did you mean {' or '.join(near[:5])}? " if near else ""
        raise CounselError(
            f"The server has no {' or '.join(_NOUNS[kind] for kind in kinds)} called {written}. {hint}"
            f"To give an id instead, {self.bot.how_to_copy_id}."
        )

    def _roles(self) -> list[Found]:
        return [Found("roles", id_, (name,)) for id_, name in self.bot.roles(self.server).items()]

    def _members(self, start: str) -> list[Found]:
        try:
            members = self.bot.search_members(self.server, start)
        except Refused as error:
            raise CounselError(f"{self.bot.name} cannot search the members. {error} Give the id.") from None
        return [Found("bots" if one.is_bot else "users", one.id, one.names) for one in members]

    def _users(self, ids: Iterable[str]) -> list[Found]:
        users = filter(None, map(self.bot.user, ids))
        return [Found("bots" if one.is_bot else "users", one.id, one.names) for one in users]
