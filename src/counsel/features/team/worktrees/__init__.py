"""Gives each piece of work on a repository its own git worktree, and removes it when the work is over."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from counsel.config.paths import AgentPaths
from counsel.core import clock
from counsel.core.audiences import HIDDEN
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.core.types import Json
from counsel.features.team.worktrees.git import Worktree
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.tools import Caller
from counsel.store.branches import CLEANUP_TIMER, Branch, Branches

MOST_WORKTREES = 50
_BRANCH = re.compile(r"\w[\w./+-]{0,99}")
_WHEN_BUSY_RETRY_IN = 300.0
_SWEEP = "worktree-sweep"


class Worktrees:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._branches = Branches(runtime.db)
        self._one_at_a_time = asyncio.Lock()

    async def worktree(self, caller: Caller, repo: str, branch: str) -> str:
        """Get a git worktree and branch for this chat's work, so that no other chat shares your checkout.
        repo: a checkout's folder in your workspace. branch: a new name, or one to continue."""
        if not _BRANCH.fullmatch(branch):
            raise CounselError("Name the branch with up to 100 letters, digits and ._/+-, like fix/upload.")
        repo = _inside(self._runtime.config.for_audience(caller.audience).dirs, repo)
        # No branch has a ~ in its name, so no two share a folder.
        worktree = Worktree(
            self._runtime, caller.session, repo, branch, f"worktrees/{repo}/{branch.replace('/', '~')}"
        )
        async with self._one_at_a_time:
            self._require_room(branch, caller)
            origin, start = await worktree.add()
            self._branches.open(branch, repo, caller.chat_id, worktree.folder, origin, caller.audience)
            if self._runtime.timers.due_at(_SWEEP, "") is None:
                self._runtime.timers.set(_SWEEP, "", clock.now() + DAY)
        return f"Work in {worktree.path}\nIt is on the branch {branch}. {start}"

    async def worktree_remove(self, caller: Caller, branch: str) -> str:
        """Remove the worktree of a branch whose work is over. It is kept if it holds anything unpushed."""
        own = self._of_audience(caller)
        if not (named := [found for found in own if found.name == branch]):
            names = ", ".join(found.name for found in own) or "none"
            raise CounselError(f"No worktree has that branch. Yours are: {names}.")
        for found in named:
            if reason := await self._remove(found):
                raise CounselError(f"The worktree was kept: {reason}. Push or discard that first.")
        return "Removed."

    async def clean_up(self, name: str, _data: Json) -> None:
        runtime = self._runtime
        for branch in self._branches.named(name):
            if branch.state != "closed":
                continue
            if self._is_in_use(branch):
                runtime.timers.set(CLEANUP_TIMER, name, clock.now() + _WHEN_BUSY_RETRY_IN)
            elif reason := await self._remove(branch):
                text = f"I kept the worktree of `{name}`: {reason}. It goes once that is pushed or discarded."
                key = f"worktree:{branch.folder}:{branch.changed_at}"
                runtime.delivery.notice(branch.chat_id, text, key=key, silent=True)
                runtime.timers.set(CLEANUP_TIMER, name, clock.now() + DAY)

    async def sweep(self, _key: str, _data: Json) -> None:
        """Remove the worktrees whose work was merged with no event to tell of it."""
        for branch in self._branches.with_worktree():
            if branch.state == "open" and not self._is_in_use(branch):
                with suppress(CounselError):
                    await self._remove(branch, only_if_merged=True)
        if self._branches.with_worktree():
            self._runtime.timers.set(_SWEEP, "", clock.now() + DAY)

    def turn_ended(self, event: TurnEnded) -> None:
        """The turn may have pushed what kept a worktree."""
        for branch in self._branches.of_chat(event.turn.chat_id):
            if branch.state == "closed":
                self._runtime.timers.set(CLEANUP_TIMER, branch.name, clock.now())

    def _of_audience(self, caller: Caller) -> list[Branch]:
        return [found for found in self._branches.with_worktree() if found.audience == caller.audience]

    def _require_room(self, branch: str, caller: Caller) -> None:
        existing, chat_id = self._of_audience(caller), caller.chat_id
        for other in existing:
            if other.name == branch and other.state == "open" and other.chat_id != chat_id:
                raise CounselError(f"The chat {other.chat_id} works on {branch}. Choose another name.")
        if len(existing) >= MOST_WORKTREES and all(other.name != branch for other in existing):
            raise CounselError(
                f"There are {MOST_WORKTREES} worktrees. Use worktree_remove on one, like {existing[-1].name}."
            )

    def _is_in_use(self, branch: Branch) -> bool:
        return any(self._runtime.inbox.waiting_in(branch.chat_id)) or any(
            branch.chat_id
            in (conversation.turn and conversation.turn.chat_id, *conversation.background.chats)
            for conversation in self._runtime.conversations.values()
        )

    async def _remove(self, branch: Branch, *, only_if_merged: bool = False) -> str | None:
        """Returns why it was kept, if it was."""
        async with self._one_at_a_time:
            if branch.state == "removed" or branch not in self._branches.named(branch.name):
                return None  # it was removed or taken up again meanwhile
            # Its chat may have changed sides since.
            session = replace(self._runtime.sessions.for_chat(branch.chat_id), audience=branch.audience)
            worktree = Worktree(self._runtime, session, branch.repo, branch.name, branch.folder)
            reason = await worktree.remove(branch.merged_commit, only_if_merged=only_if_merged)
            if reason is None:
                self._branches.mark_removed(branch)
                log(
                    "worktree",
                    f"Removed the worktree of {HIDDEN if branch.audience.is_private else branch.name}",
                    chat_id=branch.chat_id,
                )
            return reason


def _inside(dirs: AgentPaths, repo: str) -> str:
    """The folder as a path from the workspace, or from the team's."""
    path = Path(os.path.normpath(dirs.workspace / repo.strip()))
    workspace = dirs.team.workspace if dirs.team.workspace in path.parents else dirs.workspace
    if workspace not in path.parents or not repo.isprintable() or len(repo) > 1000:
        raise CounselError("Give repo as the folder of a checkout in your workspace, like app.")
    return str(path.relative_to(workspace))


def setup(runtime: Runtime) -> None:
    worktrees = Worktrees(runtime)
    runtime.tools.add(worktrees.worktree, needs_approval=True)
    runtime.tools.add(worktrees.worktree_remove, needs_approval=True)
    runtime.timers.on(CLEANUP_TIMER, worktrees.clean_up, needs_chat=False)
    runtime.timers.on(_SWEEP, worktrees.sweep, needs_chat=False)
    runtime.signals.on(TurnEnded, worktrees.turn_ended)
