"""The launcher's handle on the snapshots, which the shell takes and keeps. See `shell/snapshots/`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from pydantic import TypeAdapter

from counsel.core.audiences import Audience
from counsel.core.types import Json
from counsel.features.team.turn_changes.records import Change, Found, day_of, first_day_kept
from counsel.runtime.runtime import Runtime
from counsel.shell.calls import call

T = TypeVar("T")
_FOLDER = ".cache/counsel/snapshots"  # in the shell's home
_SECONDS = 60


class Snapshots:
    """Hold an audience's lock around anything but `patch`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._locks = WeakValueDictionary[Audience, asyncio.Lock]()

    def lock(self, audience: Audience) -> asyncio.Lock:
        return self._locks.setdefault(audience, asyncio.Lock())

    async def begin(
        self, audience: Audience, turn_id: int, paths: Sequence[Path], at: float
    ) -> list[str | None]:
        checkouts = [{"path": str(path), "day": day_of(at)} for path in paths]
        answer = TypeAdapter(list[str | None])
        return await self._call(audience, "begin", answer, turn_id=turn_id, checkouts=checkouts)

    async def finish(self, changes: Sequence[Change]) -> list[Found | str | None]:
        return await self._call(
            *(changes[0].audience, "finish", TypeAdapter(list[Found | str | None])),
            turn_id=changes[0].turn_id,
            checkouts=list(map(_store, changes)),
            first_day=first_day_kept(),
        )

    async def patch(self, changes: Sequence[Change], most: int) -> str:
        trees = [_trees(change) | {"name": self.name_of(change)} for change in changes]
        return await self._call(changes[0].audience, "patch", TypeAdapter(str), changes=trees, most=most)

    async def undo(self, changes: Sequence[Change]) -> None:
        await self._call(changes[0].audience, "undo", TypeAdapter(None), changes=list(map(_trees, changes)))

    async def trim(self, audience: Audience) -> bool:
        return await self._call(audience, "trim", TypeAdapter(bool), first_day=first_day_kept())

    def name_of(self, change: Change) -> str:
        workspace = self._runtime.config.for_audience(change.audience).dirs.workspace
        is_inside = workspace in change.checkout.parents
        return str(change.checkout.relative_to(workspace)) if is_inside else change.checkout.name

    async def _call(
        self, audience: Audience, function: str, answer: TypeAdapter[T], **arguments: object
    ) -> T:
        config = self._runtime.config.for_audience(audience)
        root = str(config.dirs.home / _FOLDER)
        return await call(config, f"snapshots.{function}", answer, _SECONDS, root=root, **arguments)


def _store(change: Change) -> Json:
    return {"path": str(change.checkout), "day": day_of(change.started_at)}


def _trees(change: Change) -> Json:
    assert change.found
    return _store(change) | {"before": change.found.before, "after": change.found.after}
