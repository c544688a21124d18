"""Works out what it takes to bring a snapshot back, and does it."""

import json
from dataclasses import dataclass, field

from counsel.chat.discord import permissions
from counsel.core.errors import Refused
from counsel.core.types import Json
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.server import CHANNEL, ROLE, Server, label, sort_of
from counsel.features.chat.registry.storage.snapshots import settings
from counsel.features.chat.registry.storage.values import Scope

LOST = {
    "channel": "its messages, threads, pins, webhooks, invites and id",
    "category": "its id",
    "thread": "the thread and its messages",
    "role": "who had it, its place among the roles, and its id",
}
_ORDER = ("role", "category", "channel", "thread")


@dataclass
class Difference:
    lines: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    work: list[tuple[Json | None, Json | None]] = field(default_factory=list)  # as it was, and as it is


class Restore:
    def __init__(self, parts: Parts, snapshot_id: int) -> None:
        self._parts, self._id = parts, snapshot_id
        self._snapshot = parts.snapshots.get(snapshot_id)
        self._server = Server(parts.runtime, f"Counsel registry: restoring snapshot {snapshot_id}")
        self._coming_back: set[str] = set()

    async def compare(self) -> Difference:
        found = Difference()
        for old in sorted(self._snapshot.things, key=lambda thing: _ORDER.index(sort_of(thing))):
            now, sort = await self._current(old["id"]), sort_of(old)
            if now is None and (sort == "thread" or old.get("managed")):
                found.lost.append(f"{label(old)}: all of it")
                continue
            if now is None:
                self._coming_back.add(old["id"])
                found.lost.append(f"{label(old)}: {LOST[sort]}. Entries that name that id need the new one")
            wanted, present = await self._wanted(old, found.lost), settings(now) if now else {}
            if changes := [
                key for key, value in wanted.items() if value != present.get(key) and (value or now)
            ]:
                found.work.append((old, now))
                found.lines.append(f"~ {label(now)}" if now else f"+ {label(old)}")
                for key in changes:
                    before = f"{self._shown(key, present.get(key))} → " if now else ""
                    found.lines.append(f"    {key}: {before}{self._shown(key, wanted[key])}")
        for made in self._snapshot.made:
            if now := await self._current(made):
                found.work.append((None, now))
                found.lines.append(f"- {label(now)}")
                found.lost.append(f"{label(now)}, which is deleted: {LOST[sort_of(now)]}")
        return found

    async def carry_out(self, difference: Difference) -> Json:
        """If it fails halfway, another restore of the same snapshot does the rest."""
        present = [now for _, now in difference.work if now]
        undo, new_ids = self._parts.snapshots.add(f"restore of snapshot {self._id}", present), {}
        for old, now in difference.work:
            if now is None and old:
                new_ids[old["id"]] = await self._recreate(old, undo)
            elif now and old:
                wanted = await self._wanted(old, [])
                await self._change(
                    "PATCH", now, {k: v for k, v in wanted.items() if v != settings(now).get(k)}
                )
            elif now:
                await self._change("DELETE", now)
        return {
            "restored": difference.lines,
            "new_ids": new_ids,
            "not_restored": difference.lost,
            "snapshot_id": undo,
        }

    def _latest(self, id_: str) -> str:
        """What was restored once has a new id."""
        while newer := self._parts.values.get(Scope.RESTORED, id_):
            id_ = newer
        return id_

    async def _current(self, id_: str) -> Json | None:
        id_ = self._latest(id_)
        if found := (await self._server.roles()).get(id_) or (await self._server.channels()).get(id_):
            return found
        try:
            return await self._server.channel(id_)  # a thread is in neither list
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    async def _wanted(self, old: Json, lost: list[str]) -> Json:
        wanted = settings(old)

        async def exists(id_: str, what: str) -> bool:
            if id_ in self._coming_back or await self._current(id_):
                return True
            lost.append(f"{label(old)}: {what} {id_}, which is gone")
            return False

        if parent := wanted.get("parent_id"):
            wanted["parent_id"] = (
                self._latest(parent) if await exists(parent, "its place in category") else None
            )
        if overwrites := wanted.get("permission_overwrites"):
            kept = [o for o in overwrites if o["type"] or await exists(o["id"], "the permissions of role")]
            moved = ({**overwrite, "id": self._latest(overwrite["id"])} for overwrite in kept)
            wanted["permission_overwrites"] = sorted(moved, key=lambda overwrite: overwrite["id"])
        if tags := wanted.get("available_tags"):
            present = (await self._current(old["id"]) or {}).get("available_tags") or []
            wanted["available_tags"] = [_as_known(tag, present) for tag in tags]
        return wanted

    async def _recreate(self, old: Json, undo: int) -> str:
        body = await self._wanted(old, [])
        tags = body.pop("available_tags", None)
        if sort_of(old) == "role":
            made = await self._server.request("POST", "/roles", body)
        else:
            body = {key: value for key, value in body.items() if value or key == "permission_overwrites"}
            made = await self._server.request(
                "POST", "/channels", body | {k: old[k] for k in ("type", "position")}
            )
        self._parts.values.put(Scope.RESTORED, self._latest(old["id"]), "", made["id"])
        self._parts.snapshots.note_made(undo, made["id"])
        if tags:
            await self._change("PATCH", made, {"available_tags": tags})
        return str(made["id"])

    async def _change(self, method: str, thing: Json, body: Json | None = None) -> None:
        if sort_of(thing) == "role":
            await self._server.request(method, ROLE, body, role_id=thing["id"])
        else:
            await self._server.request(method, CHANNEL, body, channel_id=thing["id"])

    def _shown(self, key: str, value: object) -> str:
        if key == "permissions":
            return ", ".join(permissions.names(str(value))) or "none"
        if key == "permission_overwrites" and isinstance(value, list):
            value = {self._server.name_of(overwrite["id"]): sides(overwrite) for overwrite in value}
        return json.dumps(value, ensure_ascii=False)


def _as_known(tag: Json, present: list[Json]) -> Json:
    """A tag that was made anew has another id, and one that is gone has none."""
    same = [other["id"] for key in ("id", "name") for other in present if other[key] == tag[key]]
    return {**tag, "id": same[0]} if same else {key: value for key, value in tag.items() if key != "id"}


def sides(overwrite: Json) -> Json:
    return {side: permissions.names(overwrite[side]) for side in ("allow", "deny") if int(overwrite[side])}
