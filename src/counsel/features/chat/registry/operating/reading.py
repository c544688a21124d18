"""The registry and the server, as the model and `counselctl` read them."""

from datetime import datetime
from typing import Any, Literal

from counsel.chat.discord import permissions
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.entries import SECTIONS, Schedule
from counsel.features.chat.registry.editing import drafts
from counsel.features.chat.registry.operating.restore import sides
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.server import CHANNEL_TYPES, Server
from counsel.features.chat.registry.starting.timed import Timed
from counsel.features.chat.registry.storage.store import Stored
from counsel.features.chat.registry.storage.values import Scope

What = Literal["list", "show", "export", "history", "audit", "snapshots", "values"]

_TYPE_NAMES = {number: name for name, number in CHANNEL_TYPES.items()}


class Reading:
    def __init__(self, parts: Parts, timed: Timed) -> None:
        self._parts, self._timed = parts, timed

    def read(self, what: What, key: str = "", limit: int = 50) -> Any:
        parts, store = self._parts, self._parts.store
        key, limit = drafts.plain(key), max(1, min(limit, 100_000))
        if what in ("show", "history") and not key:
            raise CounselError(f"{what} needs the key of an entry.")
        if what == "show":
            entry = store.get(store.find(key))
            assert entry
            return {**self._summary(entry), "entry": entry.body, "used_by": store.users_of(entry.ref)}
        if what == "history":
            return self._dated(store.history(store.find(key, deleted_too=True))[:limit])
        if what in ("audit", "snapshots"):
            return self._dated((parts.audit if what == "audit" else parts.snapshots).latest(limit, key))
        if what == "values":
            scopes = {"values": Scope.SAVED, "counters": Scope.COUNTER}
            return {name: parts.values.listing(scope, limit) for name, scope in scopes.items()}
        found = [entry for section in SECTIONS for entry in store.section(section) if key in entry.ref]
        if what == "export":
            return drafts.as_yaml({entry.ref: entry.body for entry in found})
        return {"total": len(found), "entries": [self._summary(entry) for entry in found[:limit]]}

    def _summary(self, entry: Stored) -> Json:
        body = entry.body
        when = str(entry.entry) if isinstance(entry.entry, Schedule) else None
        sort = when or body.get("kind") or body.get("event") or body.get("type", "button")
        extras = {
            "action": body.get("action"),
            "description": body.get("description"),
            "disabled": not entry.is_enabled,
            "destructive": list(entry.confirmed.values()),
            "next": self._timed.upcoming(entry),
        }
        return {
            "ref": entry.ref,
            "version": entry.version,
            "is": sort,
            **{k: v for k, v in extras.items() if v},
        }

    def _dated(self, rows: list[Json]) -> list[Json]:
        zone = self._parts.runtime.config.zone
        return [
            {**row, "at": datetime.fromtimestamp(row["at"], zone).isoformat(timespec="seconds")}
            for row in rows
        ]


async def describe_server(server: Server) -> Json:
    def channel(found: Json) -> Json:
        overwrites = [
            {"user_id" if item["type"] else "role_id": item["id"], **sides(item)}
            for item in found.get("permission_overwrites", ())
        ]
        extras = {"parent_id": found.get("parent_id"), "topic": found.get("topic"), "overwrites": overwrites}
        extras["tags"] = {tag["name"]: tag["id"] for tag in found.get("available_tags") or ()}
        sort = _TYPE_NAMES.get(found["type"], found["type"])
        return {
            "id": found["id"],
            "name": found["name"],
            "type": sort,
            **{k: v for k, v in extras.items() if v},
        }

    def role(found: Json) -> Json:
        managed = {"managed": True} if found.get("managed") else {}
        return {
            "id": found["id"],
            "name": found["name"],
            "permissions": permissions.names(found["permissions"]),
            **managed,
        }

    channels = sorted((await server.channels()).values(), key=lambda found: found.get("position", 0))
    roles = sorted((await server.roles()).values(), key=lambda found: -found["position"])
    return {
        "server_id": server.id,
        "channels": list(map(channel, channels)),
        "roles_highest_first": list(map(role, roles)),
    }
