"""How channels and roles stood before a change. A snapshot holds what that change touches, and no more."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.server import Server, sort_of
from counsel.store.database import Database

_CHANNEL_KEYS = "name topic nsfw rate_limit_per_user bitrate user_limit rtc_region parent_id available_tags"
_ROLE_KEYS = "name permissions color hoist mentionable"


@dataclass
class Snapshot:
    things: list[Json] = field(default_factory=list)  # channels, threads and roles, as Discord sent them
    made: list[str] = field(default_factory=list)  # the ids of those that did not exist yet


def settings(thing: Json) -> Json:
    """What can be changed and put back. Not the position, which moves whenever a neighbour does."""
    sort = sort_of(thing)
    if sort == "role":
        return {key: thing[key] for key in _ROLE_KEYS.split()}
    if sort == "thread":
        return {
            "name": thing["name"],
            **{key: thing["thread_metadata"][key] for key in ("archived", "locked")},
        }
    overwrites = sorted(thing.get("permission_overwrites", ()), key=lambda overwrite: overwrite["id"])
    return {
        **{key: thing[key] for key in _CHANNEL_KEYS.split() if key in thing},
        "permission_overwrites": overwrites,
    }


async def touched(server: Server, thing: Json, *, deleting: bool) -> list[Json]:
    """A category's channels lose their place with it, and a role's overwrites go with it."""
    if not deleting or sort_of(thing) not in ("category", "role"):
        return [thing]

    def depends(channel: Json) -> bool:
        overwritten = (overwrite["id"] for overwrite in channel.get("permission_overwrites", ()))
        return thing["id"] in (channel.get("parent_id"), *overwritten)

    return [thing, *filter(depends, (await server.channels()).values())]


class Snapshots:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, before_what: str, things: Iterable[Json] = ()) -> int:
        content = json.dumps(asdict(Snapshot(list(things))))
        query = "INSERT INTO registry_snapshots (at, before_what, content) VALUES (?, ?, ?) RETURNING id"
        return int(self._db.value(query, clock.now(), before_what, content))

    def note_made(self, snapshot_id: int, made: str) -> None:
        query = "UPDATE registry_snapshots SET content = json_insert(content, '$.made[#]', ?) WHERE id = ?"
        self._db.execute(query, made, snapshot_id)

    def get(self, snapshot_id: int) -> Snapshot:
        content = self._db.value("SELECT content FROM registry_snapshots WHERE id = ?", snapshot_id)
        if content is None:
            raise CounselError(f'There is no snapshot {snapshot_id}. registry_read("snapshots") lists them.')
        return Snapshot(**json.loads(content))

    def latest(self, limit: int, about: str = "") -> list[Json]:
        query = "SELECT id, at, before_what FROM registry_snapshots WHERE instr(before_what, ?)"
        return list(map(dict, self._db.all(f"{query} ORDER BY id DESC LIMIT ?", about, limit)))
