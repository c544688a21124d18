"""Has each checkout snapshotted before a turn can first change it, and again when the turn ends."""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from counsel.claude.spec import MCP_PREFIX
from counsel.claude.stream import ToolFinished
from counsel.core import clock
from counsel.core.audiences import HIDDEN, Audience
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.core.types import Json
from counsel.features.team.turn_changes.authorship import Author, Call, author_of
from counsel.features.team.turn_changes.records import Change, Changes, Found
from counsel.features.team.turn_changes.snapshots import Snapshots
from counsel.runtime.checkouts import EDITORS, is_checkout, named_by
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStep
from counsel.runtime.turn import CallSite, Turn
from counsel.shell.sandbox import own_grants
from counsel.store.branches import Branches

TIMER = "snapshots"
_MOST_UNNAMED = 10  # checkouts that are watched although no call has named them
_MOST_ENTRIES = 1000
_RETRY_AFTER = 3600.0  # seconds; a checkout that is too large must not slow every turn


@dataclass
class _Watched:
    checkouts: set[Path] = field(default_factory=set)


class Watcher:
    def __init__(
        self, runtime: Runtime, changes: Changes, snapshots: Snapshots, announce: Callable[[int, bool], None]
    ) -> None:
        self._runtime = runtime
        self._changes = changes
        self._snapshots = snapshots
        self._announce = announce
        self._branches = Branches(runtime.db)
        self._calls: dict[str, Call] = {}
        self._in_background: set[str] = set()
        self._failed_at: dict[Path, float] = {}
        self._cut_off = changes.unfinished()
        self.finishing: set[int] = set()  # the turns that have ended, and wait for their last snapshot

    async def before_tool(self, site: CallSite, event: Json) -> None:
        tool, turn = event["tool_name"], site.turn
        is_foreign = tool.startswith("mcp__") and not tool.startswith(MCP_PREFIX)
        if not (tool in (*EDITORS, "Bash", "Monitor") or is_foreign):
            return
        config = self._runtime.config.for_audience(site.session.audience)
        roots = [config.dirs.workspace, *(set(own_grants(config).write) & set(config.agent.sandbox.write))]
        named = {path for path in named_by(event, roots) if str(path).isprintable()}
        if turn:
            unnamed = [] if tool in EDITORS else self._within_reach(turn, config.dirs.workspace)
            await self._watch(turn, {*named, *unnamed})
            for checkout in named:
                self._changes.mark_named(turn.id, checkout)
        now = time.time()
        ended = math.inf if turn and turn.outcome is None else now
        self._calls[event["tool_use_id"]] = Call(
            site.conversation, turn.id if turn else None, named, now, ended
        )
        if turn and (tool == "Monitor" or event["tool_input"].get("run_in_background")):
            self._in_background.add(event["tool_use_id"])

    def on_step(self, step: TurnStep) -> None:
        event = step.event
        if isinstance(event, ToolFinished) and event.id in self._calls.keys() - self._in_background:
            self._calls[event.id].ended = time.time()

    def on_end(self, event: TurnEnded) -> None:
        turn = event.turn
        for call_id, call in self._calls.items():
            if call.turn_id == turn.id:
                call.ended = min(call.ended, time.time())
                self._in_background.discard(call_id)
        if turn.state(_Watched).checkouts:
            self._finish_soon(turn.id, turn.audience, is_awaited=turn.addressed)
        else:
            self._forget_old_calls()

    async def finish_cut_off_turns(self) -> None:
        """Their calls are not known, so each counts as one call that ran until now."""
        cut_off, self._cut_off = self._cut_off, []
        for change in cut_off:
            named = {change.checkout} if change.is_named else set()
            call = Call(change.conversation, change.turn_id, named, 0, time.time())
            self._calls[f"{change.turn_id}:{change.checkout}"] = call
        for turn_id, audience in {change.turn_id: change.audience for change in cut_off}.items():
            self._finish_soon(turn_id, audience, is_awaited=True)

    async def expire(self, audience_key: str, _data: Json) -> None:
        audience = Audience.from_key(audience_key)
        self._changes.prune()
        if os.path.lexists(self._runtime.config.for_audience(audience).dirs.home):
            async with self._snapshots.lock(audience):
                if await self._snapshots.trim(audience):
                    self._runtime.timers.set(TIMER, audience_key, clock.now() + DAY)

    def _within_reach(self, turn: Turn, workspace: Path) -> list[Path]:
        """A script can change a checkout that its command line does not name."""
        own = [workspace / branch.folder for branch in self._branches.of_chat(turn.chat_id) if branch.folder]
        listed: list[Path] = []
        with suppress(OSError), os.scandir(workspace) as entries:
            listed = sorted(Path(e.path) for e in islice(entries, _MOST_ENTRIES) if not e.is_symlink())
        found = (path for path in (*own, workspace, *listed) if str(path).isprintable() and is_checkout(path))
        return list(islice(found, _MOST_UNNAMED))

    async def _watch(self, turn: Turn, checkouts: set[Path]) -> None:
        watched, now = turn.state(_Watched).checkouts, clock.now()
        if checkouts <= watched:
            return
        async with self._snapshots.lock(turn.audience):
            self._failed_at = {path: at for path, at in self._failed_at.items() if now < at + _RETRY_AFTER}
            if not (new := sorted(checkouts - watched - self._failed_at.keys())):
                return
            try:
                failures = await self._snapshots.begin(turn.audience, turn.id, new, now)
            except CounselError as error:
                failures = [str(error)] * len(new)
            if self._runtime.timers.due_at(TIMER, turn.audience.key) is None:
                self._runtime.timers.set(TIMER, turn.audience.key, now + DAY)
            for checkout, failure in zip(new, failures, strict=True):
                if failure:
                    self._failed_at[checkout] = now
                    _log_failure(turn.audience, checkout, failure)
                elif turn.outcome is None:
                    self._changes.begin(turn.id, checkout, now)
                    watched.add(checkout)

    def _finish_soon(self, turn_id: int, audience: Audience, *, is_awaited: bool) -> None:
        self.finishing.add(turn_id)
        job = self._runtime.jobs.background(self._finish(turn_id, audience, is_awaited))
        job.add_done_callback(lambda _: self.finishing.discard(turn_id))

    async def _finish(self, turn_id: int, audience: Audience, is_awaited: bool) -> None:
        # The lock is fair, so the session's next turn changes nothing before this snapshot is taken.
        async with self._snapshots.lock(audience):
            changes, results = self._changes.of_turn(turn_id), []
            try:
                results = await self._snapshots.finish(changes) if changes else []
            except CounselError as error:
                results = [str(error)] * len(changes)
            with self._runtime.db.transaction():
                for change, result in zip(changes, results, strict=False):
                    if isinstance(result, str):
                        _log_failure(audience, change.checkout, result)
                    elif result and (author := self._author(change, result)) is not Author.ANOTHER_SESSION:
                        self._changes.finish(change, result, is_shared=author is Author.BOTH)
                self._changes.drop_unfinished(turn_id)
                self._changes.prune()
                self._announce(turn_id, is_awaited)
        self._forget_old_calls()

    def _author(self, change: Change, found: Found) -> Author:
        own = [call for call in self._calls.values() if call.turn_id == change.turn_id]
        since = min((call.began for call in own), default=0)
        others = [
            call
            for call in self._calls.values()
            if call.conversation != change.conversation and call.ended >= since
        ]
        return author_of(change.checkout, found.times, own, others)

    def _forget_old_calls(self) -> None:
        """A call matters only to the turns that were watching a checkout while it ran."""
        watching = {change.turn_id for change in self._changes.unfinished()}
        since = min((c.began for c in self._calls.values() if c.turn_id in watching), default=time.time())
        self._calls = {id_: call for id_, call in self._calls.items() if call.ended >= since}


def _log_failure(audience: Audience, checkout: Path, reason: str) -> None:
    what = HIDDEN if audience.is_private else f"{checkout}. {reason}"
    log("snapshot", f"No snapshot, and so no Diff or Undo, for {what}", logging.WARNING)
