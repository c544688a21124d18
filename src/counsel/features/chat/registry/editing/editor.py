"""Saves entries, all or none, and brings triggers and schedules into line with them."""

import asyncio
from collections.abc import Callable

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.editing.drafts import Draft
from counsel.features.chat.registry.editing.review import Review
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.starting.timed import Timed
from counsel.features.chat.registry.starting.triggers import Triggers
from counsel.features.chat.registry.storage.values import Scope


class Editor:
    def __init__(self, parts: Parts, triggers: Triggers, timed: Timed) -> None:
        self._parts, self._triggers, self._timed = parts, triggers, timed
        self._lock = asyncio.Lock()  # a review must still hold when it is committed

    async def review(self, draft: Draft) -> Review:
        async with self._lock:
            return await Review(self._parts, draft).run()

    async def save(self, draft: Draft, who: str, why: str, allows: Callable[[Review], bool]) -> Json:
        """If `allows` says no, nothing is saved, and `needs_confirmation` lists what is destructive."""
        parts = self._parts
        async with self._lock:
            try:
                review = await Review(parts, draft).run()
            except CounselError as error:
                parts.audit.add(who, f"save {', '.join(draft.bodies)}", why, f"refused: {error}")
                raise
            if not allows(review):
                return {"needs_confirmation": review.dangers}
            result = self._commit(review, who, parts.audit.clean(why))
        triggers = [ref for ref in review.changes if ref.startswith("triggers/")]
        if triggers and (warning := await self._triggers.changed(triggers)):
            result["warning"] = warning
        return result

    def _commit(self, review: Review, who: str, why: str) -> Json:
        parts, saved, deleted, due = self._parts, {}, [], {}
        outcome = "done, with an owner's confirmation" if review.dangers else "done"
        with parts.runtime.db.transaction():
            for ref, new in review.changes.items():
                parts.values.clear(Scope.FAILING, ref)
                if new is None:
                    deleted.append(ref)
                    parts.audit.add(who, f"delete {ref} v{parts.store.delete(ref, who, why)}", why, "done")
                else:
                    saved[ref] = parts.store.put(new, review.uses[ref], who, why)
                    parts.audit.add(who, f"save {ref} v{saved[ref]}", why, outcome)
                if ref.startswith("schedules/") and (
                    times := self._timed.changed(ref, review.before[ref], new)
                ):
                    due[ref] = times
        unchanged = len(review.before) - len(review.changes)
        return {"saved": saved, "deleted": deleted, "unchanged": unchanged, "next": due}

    def rolled_back(self, key: str, version: int | None) -> tuple[Draft, str]:
        """A draft of that version, or else of the one before the present one, and the reason for it."""
        ref = self._parts.store.find(key, deleted_too=True)
        history = {item["version"]: item["entry"] for item in self._parts.store.history(ref)}
        wanted = max(history) - 1 if version is None else version
        if wanted not in history:
            raise CounselError(f"{ref} has no version {wanted}. It has {min(history)} to {max(history)}.")
        return Draft({ref: history[wanted]}), f"rollback to v{wanted}"
