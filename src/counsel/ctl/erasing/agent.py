"""Erases a person at one agent, which may be running, stopped or removed."""

import asyncio
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from counsel.config.credentials import CHAT_TOKENS
from counsel.config.load import Config, load_config
from counsel.config.paths import AgentPaths, Paths
from counsel.control.client import NotRunning
from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.agents import follow, status_of
from counsel.ctl.erasing import files, records, traces
from counsel.ctl.erasing.traces import Traces
from counsel.ctl.private_chats import with_a_shell
from counsel.ctl.setup.drafts import removed_file
from counsel.shell import unit

_COMES_BACK_WITHIN = 30.0


def agents_with_data(paths: Paths) -> list[str]:
    """A removed agent keeps its data, so it counts too."""
    return sorted(path.parent.parent.name for path in paths.state.glob("agents/*/private/state.db"))


@dataclass(frozen=True)
class Erasure:
    paths: Paths
    name: str
    person_id: str

    def preview(self) -> list[str]:
        found = self._traces()
        count = sum(
            len(self._as_shell(dirs, files.sessions_in, dirs.home, found)) for dirs in self._shells(found)
        )
        lines = [f"their DM {chat_id}, with its sessions, memory, files and work" for chat_id in found.dm_ids]
        if found.message_ids:
            lines.append(f"{len(found.message_ids)} message(s), with the answers and steps of their turns")
        if count:
            lines.append(f"{count} transcript(s) of shared chats that name them. Those chats start afresh")
        return lines

    def run(self, by: str) -> list[str]:
        """Return the work that has ended. The database goes last, so that a second try finds the rest."""
        config = self._config()
        with self._undisturbed():
            found, claude_ids = self._traces(), []
            for chat_id in found.dm_ids:
                self._remove_audience(config, chat_id)
            for dirs in self._shells(found):
                claude_ids += self._as_shell(dirs, files.erase_in_shell, dirs, found)
            self._as_launcher(lambda: files.erase_in_launcher(config.dirs, found))
            return list(self._as_launcher(lambda: asyncio.run(records.erase(config, found, claude_ids, by))))

    def damaged_databases(self) -> list[Path]:
        return sorted(self.paths.agent(self.name).private.glob("state.db.damaged-*"))

    def _traces(self) -> Traces:
        database = self.paths.agent(self.name).database
        return Traces(**self._as_launcher(lambda: asdict(traces.find(database, self.person_id))))

    def _shells(self, found: Traces) -> list[AgentPaths]:
        """The folders of the team's shell, and those of the private chats that are not their DM."""
        others = (id_ for id_ in with_a_shell(self.paths.agent(self.name)) if id_ not in found.dm_ids)
        return [self.paths.agent(self.name, chat_id) for chat_id in ("", *others)]

    def _remove_audience(self, config: Config, chat_id: str) -> None:
        if self.paths.mode == "system":
            for is_guest in (False, True):
                shell = unit.name_of(config.for_audience(Audience(chat_id, is_guest)))
                host.systemctl(self.paths, "stop", f"{shell}.socket", f"{shell}.service", check=False)
        files.remove(self.paths.agent(self.name, chat_id).shell_root)

    def _config(self) -> Config:
        """A removed agent's file is read under its old name, in a scratch folder."""
        paths, kept = self.paths, removed_file(self.paths, self.name)
        if self.name in paths.agent_names() or not kept.exists():
            return _with_dummy_tokens(load_config(paths, self.name, with_secrets=False))
        with TemporaryDirectory() as folder:
            scratch = replace(paths, config=Path(folder))
            scratch.agent_file(self.name).parent.mkdir()
            scratch.agent_file(self.name).symlink_to(kept)
            for entry in paths.config.iterdir():
                if entry.name != "agents":
                    (scratch.config / entry.name).symlink_to(entry)
            return _with_dummy_tokens(
                replace(load_config(scratch, self.name, with_secrets=False), paths=paths)
            )

    @contextmanager
    def _undisturbed(self) -> Iterator[None]:
        """A launcher steps aside until this process hangs up. A stopped one is kept from starting."""
        with ExitStack() as stack:
            try:
                next(connection := follow(self.name, "step_aside"))
                stack.callback(self._wait_until_back)
                stack.callback(cast(Generator[bool, None, None], connection).close)
            except NotRunning:
                stack.callback(os.close, lock := os.open(self.paths.agent(self.name).private, os.O_RDONLY))
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise CounselError(f"{self.name} is starting or stopping. Try again.") from None
            yield

    def _wait_until_back(self) -> None:
        deadline = time.monotonic() + _COMES_BACK_WITHIN
        while status_of(self.name)["state"] in ("stuck", "starting") and time.monotonic() < deadline:
            time.sleep(0.1)

    def _as_shell(
        self, dirs: AgentPaths, function: Callable[..., list[str]], *arguments: object
    ) -> list[str]:
        job = partial(function, *arguments)
        return list(host.call_as(self.paths, self.name, job, every_audience=bool(dirs.private_chat)))

    def _as_launcher(self, function: Callable[[], Any]) -> Any:
        def work() -> Any:
            try:
                return function()
            except sqlite3.Error as error:
                raise CounselError(f"Its database failed: {error}. Check the disk.") from None

        return host.call_as(self.paths, self.name, work, launcher=True)


def _with_dummy_tokens(config: Config) -> Config:
    """An adapter needs a token to be built, but this one never connects."""
    return replace(config, secrets=dict.fromkeys(CHAT_TOKENS, "unused-for-erasing"))
