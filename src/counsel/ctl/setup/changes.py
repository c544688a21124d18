"""Changes that are made together, or not at all."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from counsel.config.files import write_file
from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.output import say

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Changes:
    def __init__(self) -> None:
        self.files: list[Path] = []  # those that differ from before
        self._undo: list[Callable[[], object]] = []

    def on_undo(self, step: Callable[[], object]) -> None:
        self._undo.append(step)

    def write(self, path: Path, text: str, mode: int | None = None) -> None:
        if not path.exists() or path.read_bytes() != text.encode():
            if not path.parent.exists():
                self._expect_folders([path.parent])
                path.parent.mkdir(parents=True)
                path.parent.chmod(0o755)  # agents must read it, whatever root's umask is
            self._remember(path)
            write_file(path, text, mode)

    def delete(self, path: Path) -> None:
        if path.exists():
            self._remember(path)
            path.unlink()

    def prepare_team(self, paths: Paths) -> None:
        config = (paths.config, paths.config / "agents", paths.credentials)
        secrets = (paths.credentials / "team", paths.credentials / "agents")
        state = (paths.state, paths.state / "agents", paths.shared, paths.memory, paths.team)
        self._expect_folders((*config, *secrets, *state))
        host.prepare_team(paths)

    def prepare_agent(self, paths: Paths, name: str) -> None:
        self.prepare_team(paths)
        self._expect_folders([paths.credentials / "agents" / name])
        if not (paths.agent(name).root.exists() or paths.agent(name).shared.exists()):
            self.on_undo(lambda: host.purge_agent(paths, name))
        host.prepare_agent(paths, name)

    def undo(self) -> None:
        for step in reversed(self._undo):
            try:
                step()
            except (CounselError, OSError) as error:
                with suppress(OSError):  # the terminal may be gone
                    say(f"One step could not be taken back: {error}")

    def _remember(self, path: Path) -> None:
        self.files.append(path)
        if path.exists():
            content, mode = path.read_bytes(), path.stat().st_mode & 0o777
            self.on_undo(lambda: write_file(path, content, mode))
        else:
            self.on_undo(lambda: path.unlink(missing_ok=True))

    def _expect_folders(self, folders: Iterable[Path]) -> None:
        missing = [folder for folder in folders if not folder.exists()]

        def remove() -> None:
            for folder in reversed(missing):
                with suppress(OSError):  # something else has moved in
                    folder.rmdir()

        self.on_undo(remove)


@contextmanager
def all_or_nothing() -> Iterator[Changes]:
    """An error, Ctrl-C, SIGTERM or a lost terminal takes every step back."""
    changes = Changes()
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in _ENDINGS}
    try:
        yield changes
    except BaseException as error:
        for number in _ENDINGS:
            signal.signal(number, signal.SIG_IGN)
        changes.undo()
        if isinstance(error, OSError) and not isinstance(error, PermissionError):
            raise CounselError(f"{error}. Nothing was changed.") from None
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
