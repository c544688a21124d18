"""Backs up a team while it runs."""

import fcntl
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from counsel import __version__
from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.backup import layout
from counsel.ctl.backup.packer import Packer, packing
from counsel.ctl.private_chats import with_a_shell
from counsel.runtime.board import Board

_WAIT_FOR_MEMORY = 60.0


def save_as(
    paths: Paths, agents: Sequence[str], path: Path, *, secrets: bool, exclude: tuple[str, ...] = ()
) -> list[str]:
    """The file appears whole or not at all, and only its owner can read it."""
    try:
        output, partial_name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    except OSError as error:
        raise CounselError(f"Cannot write in {path.parent}: {error.strerror}. Name another place.") from None
    try:
        problems = save(paths, agents, output, secrets=secrets, exclude=exclude)
        os.fsync(output)
        os.replace(partial_name, path)
    finally:
        os.close(output)
        Path(partial_name).unlink(missing_ok=True)
    return problems


def save(
    paths: Paths, agents: Sequence[str], output: int, *, secrets: bool, exclude: tuple[str, ...] = ()
) -> list[str]:
    """Writes to the descriptor `output`. Returns what could not be saved."""
    with packing(output, "the config", secrets=secrets) as config:
        # Links here are the operator's own, and would lead nowhere on another host.
        config.add_tree(layout.config_tree(paths), follow_links=True)
        if units := layout.units_tree(paths):
            for file in sorted(filter(Path.is_file, units.folder.glob(f"{layout.DROP_INS}/*.conf"))):
                config.add_tree(layout.Tree(f"{units.name}/{file.parent.name}/{file.name}", file.resolve()))
    problems = config.problems
    for name in agents:
        if paths.agent(name).root.exists() or paths.spool(name).root.exists():
            if paths.mode == "system":
                host.prepare_state(paths, name)  # it may not have run since an upgrade
            # The database goes first. Transcripts only grow, so they then hold all that it refers to.
            problems += host.call_as(paths, name, partial(_save_private, paths, name, output), launcher=True)
            trees = layout.shell_trees(paths, name, exclude)
            save_trees = partial(_save_trees, trees, name, output, secrets)
            problems += host.call_as(paths, name, save_trees, every_audience=True)
    manifest = layout.Manifest(
        format=layout.FORMAT,
        version=__version__,
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        mode=paths.mode,
        agents=list(agents),
        secrets=secrets,
        credentials=_credentials(paths),
        halted_by=(Board(paths).halted() or {}).get("by"),
        private_chats={name: with_a_shell(paths.agent(name)) for name in agents},
    )
    with packing(output, "the memory", secrets=secrets) as team:
        team.add_tree(layout.shared_tree(paths, agents))
        if layout.skills_tree(paths).folder.is_dir():
            team.add_tree(layout.skills_tree(paths))
        if paths.memory.is_dir():
            with _between_writes(paths.memory):
                team.add_tree(layout.memory_tree(paths))
        team.add_bytes(layout.MANIFEST, manifest.model_dump_json(indent=2).encode())
        team.finish()
    return problems + team.problems


def _credentials(paths: Paths) -> list[str]:
    files = (path for folder in ("team", "agents/*") for path in paths.credentials.glob(f"{folder}/[!.]*"))
    return sorted(str(path.relative_to(paths.credentials)) for path in files if not path.name.endswith("~"))


def _save_private(paths: Paths, name: str, output: int) -> list[str]:
    with packing(output, f"{name}'s database", secrets=False) as packer:
        for tree in layout.spool_trees(paths, name):  # first, since an event moves from there to the database
            packer.add_tree(tree)
        _add_database(packer, private := layout.private_tree(paths, name))
        if not private.folder.is_symlink():
            for kept in (layout.PINNED_HOSTS, paths.agent(name).old_transcripts.name):
                packer.add_tree(layout.Tree(f"{private.name}/{kept}", private.folder / kept))
            for memory in layout.private_memory_trees(paths, name):
                with _between_writes(memory.folder):
                    packer.add_tree(memory)
    return packer.problems


def _save_trees(trees: list[layout.Tree], name: str, output: int, secrets: bool) -> list[str]:
    with packing(output, name, secrets=secrets) as packer:
        for tree in trees:
            packer.add_tree(tree)
    return packer.problems


def _add_database(packer: Packer, tree: layout.Tree) -> None:
    path = tree.folder / layout.DATABASE
    if path.is_symlink() or tree.folder.is_symlink():
        packer.problems.append(f"{path}: left out, since it is behind a link")
    elif path.exists():
        try:
            packer.add_bytes(f"{tree.name}/{path.name}", _snapshot(path))
        except sqlite3.Error as error:
            packer.problems.append(f"{path}: {error}; it is saved as it lies")
            for part in filter(Path.exists, (path, Path(f"{path}-wal"))):
                packer.add_bytes(f"{tree.name}/{part.name}", part.read_bytes())


def _snapshot(path: Path) -> bytes:
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as copy:
        # Holding a read transaction pins one state, and fails on a lock where `backup` would wait for ever.
        live.executescript("BEGIN; SELECT count(*) FROM sqlite_master;")
        live.backup(copy)
        if copy.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        return copy.serialize()


@contextmanager
def _between_writes(memory: Path) -> Iterator[None]:
    """Launchers hold this lock while they change the repository."""
    folder, deadline = os.open(memory, os.O_RDONLY | os.O_DIRECTORY), time.monotonic() + _WAIT_FOR_MEMORY
    try:
        while True:
            try:
                fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise CounselError(f"{memory} stays locked. See who holds it with: lslocks") from None
                time.sleep(0.01)
        yield
    finally:
        os.close(folder)
