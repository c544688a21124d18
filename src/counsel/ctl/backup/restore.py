"""Puts a backup in place, on the host that made it or on a new one."""

import fcntl
import os
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.ctl import host, private_chats
from counsel.ctl.agents import status_of
from counsel.ctl.backup import layout
from counsel.ctl.backup.archive import Archive
from counsel.ctl.backup.save import save_as
from counsel.ctl.backup.unpacker import empty, unpack
from counsel.runtime.board import Board


@dataclass(frozen=True)
class Restore:
    paths: Paths
    archive: Archive
    only: str | None = None
    catch_up: bool = True

    @property
    def agents(self) -> list[str]:
        return [self.only] if self.only else self.archive.manifest.agents

    def check(self) -> None:
        """Changes nothing."""
        paths, archived = self.paths, self.archive.manifest.agents
        if self.only and self.only not in archived:
            raise CounselError(f"The backup has no agent {self.only}. Choose from: {', '.join(archived)}.")
        if running := [name for name in self._affected() if status_of(name)["state"] != "stopped"]:
            units = " ".join(map(host.unit, running))
            raise CounselError(f"Stop {', '.join(running)} first, as with: systemctl stop {units}")
        free = shutil.disk_usage(next(filter(Path.exists, (paths.state, *paths.state.parents)))).free
        if not self.only and self.archive.size > free:
            raise CounselError(
                f"The backup needs {self.archive.size // MIB} MiB in {paths.state}, where "
                f"{free // MIB} MiB are free. Make room first."
            )

    def replaces_something(self) -> bool:
        paths = self.paths
        if any(
            paths.agent_file(name).exists() or paths.agent(name).root.exists() for name in self._affected()
        ):
            return True
        return not self.only and any(any(folder.glob("*")) for folder in (paths.memory, paths.shared))

    def keep_what_is_there(self) -> tuple[Path, list[str]]:
        """A backup that undoes this restore, and what it lacks."""
        present = [n for n in self._affected() if self.paths.agent_file(n).exists() or self._has_state(n)]
        for name in present:
            host.prepare_agent(self.paths, name)
        path = self.paths.state / f"before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.tar.gz"
        return path, save_as(self.paths, present, path, secrets=True)

    def run(self) -> None:
        """The config comes last, so that on a new host no agent can start before its state is there."""
        paths = self.paths
        host.prepare_team(paths)
        for name in self.agents:
            host.prepare_agent(paths, name)
            host.prepare_spool(paths, name)
            for chat_id in self.archive.manifest.private_chats.get(name, ()):
                private_chats.make_folders(paths, name, chat_id)
            for tree in (layout.private_tree(paths, name), *layout.shell_trees(paths, name)):
                if tree.folder.is_symlink():
                    raise CounselError(
                        f"{tree.folder} is a link, which a restore does not follow. Remove it."
                    )
            host.call_as(paths, name, partial(self._restore_private, name), launcher=True)
            host.call_as(paths, name, partial(self._restore_files, name), every_audience=True)
        trees = [layout.config_tree(paths)]
        if not self.only:
            if halted_by := self.archive.manifest.halted_by:
                Board(paths).halt(halted_by)
            empty(layout.memory_tree(paths))
            trees += [layout.memory_tree(paths), layout.shared_tree(paths, self.agents), self._no_skills()]
        unpack(self.archive, trees, "the team's files", self._team_mode)
        self._restore_drop_ins()
        os.sync()

    def _no_skills(self) -> layout.Tree:
        """The folder for skills, made empty. Every launcher writes it, by the group that it inherits."""
        tree, umask = layout.skills_tree(self.paths), os.umask(0o007)
        try:
            tree.folder.mkdir(exist_ok=True)
        finally:
            os.umask(umask)
        empty(tree)
        return tree

    def _affected(self) -> list[str]:
        """The whole team shares the config and the memory."""
        return self.agents if self.only else sorted({*self.agents, *self.paths.agent_names()})

    def _has_state(self, name: str) -> bool:
        return self.paths.agent(name).root.exists()

    def _restore_files(self, name: str) -> None:
        trees = layout.shell_trees(self.paths, name)
        for tree in trees:
            empty(tree)
        unpack(self.archive, trees, name, lambda _name, mode: mode)

    def _restore_drop_ins(self) -> None:
        """Those of a system unit would not suit a user's, and the other way round."""

        def mode_for(name: str, mode: int) -> int | None:
            return None if self.only and f"@{self.only}." not in name else mode & 0o755

        units = layout.units_tree(self.paths)
        if units and self.archive.manifest.mode == self.paths.mode:
            units.folder.mkdir(parents=True, exist_ok=True)
            unpack(self.archive, [units], "the drop-ins", mode_for)
            host.systemctl(self.paths, "daemon-reload")

    def _restore_private(self, name: str) -> None:
        private = layout.private_tree(self.paths, name)
        try:  # the launcher's own lock, which lasts as long as this process
            fcntl.flock(os.open(private.folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CounselError(f"{name} is running. Stop it, and restore again with --force.") from None
        for suffix in ("", "-wal", "-shm"):
            (private.folder / f"{layout.DATABASE}{suffix}").unlink(missing_ok=True)
        for index in private.folder.glob(layout.CONVERSATION_INDEXES):  # of the database that has gone
            index.unlink()
        for memory in layout.private_memory_trees(self.paths, name):
            shutil.rmtree(memory.folder)
        trees = [private, *layout.spool_trees(self.paths, name)]
        unpack(self.archive, trees, f"{name}'s database", lambda _name, mode: mode)
        if (database := private.folder / layout.DATABASE).exists():
            _mark_as_restored(database, catch_up=self.catch_up)

    def _team_mode(self, name: str, mode: int) -> int | None:
        match name.split("/"):
            case ["state", "shared", folder, *_] if folder in self.agents:
                return None
            case ["state", "memory" | "skills", *_]:
                return mode & 0o700 | (mode & 0o700) >> 3  # every launcher writes it, by its group
            case ["state", *_]:
                return mode
            case _ if self.only and not _is_config_of(self.only, name):
                return None
            case ["config", "credentials", *_]:
                return mode & 0o700
        # Agents' users must read the config, unless it was kept from them on the old host too.
        was_private = not mode & 0o044 and self.archive.manifest.mode in ("system", self.paths.mode)
        return mode & 0o700 if was_private else 0o755 if mode & 0o100 else 0o644


def _is_config_of(agent: str, name: str) -> bool:
    globs = (f"config/agents/{agent}.y*ml", f"config/credentials/agents/{agent}/*")
    return any(fnmatch(name.lower(), glob) for glob in globs)


def _mark_as_restored(database: Path, *, catch_up: bool) -> None:
    try:
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("REPLACE INTO settings VALUES ('restored', 'true')")
            if catch_up:
                return
            # Without this mark, the agent listens from its next start on, as after its first.
            connection.execute("DELETE FROM settings WHERE key = 'heard_until'")
            connection.execute(
                "UPDATE inbox SET state = 'dropped', reason = 'restored with --no-catch-up'"
                " WHERE state IN ('waiting', 'claimed')"
                " AND json_extract(wake, '$.cause') NOT IN ('schedule', 'event')"
            )
    except sqlite3.Error as error:
        if not catch_up:  # otherwise the launcher sets a damaged database aside, with its jobs
            raise CounselError(f"{database}: {error}. Restore an earlier backup.") from None
