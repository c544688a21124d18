"""Daily backups: their timer, and the bounds on their number and on the space that they take."""

import re
import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from counsel.config.paths import Paths
from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.core.limits import DAY, KEEP_FREE, MIB
from counsel.core.sizes import format_size
from counsel.ctl import host

TIMER = "counsel-backup.timer"
_OF_A_USER = ".local/state/counsel-backups"
_ARCHIVE = re.compile(r"counsel-\d{8}-\d{6}\.tar\.gz")
_PARTIAL = re.compile(rf"\.{_ARCHIVE.pattern}\.\w+\.partial")


def folder(paths: Paths) -> Path:
    """As in counsel-backup.service."""
    return Path("/var/backups/counsel") if paths.mode == "system" else Path.home() / _OF_A_USER


def is_on(paths: Paths) -> bool:
    return _systemd_says(paths, "is-enabled", TIMER)


def has_failed(paths: Paths) -> bool:
    return _systemd_says(paths, "is-failed", "counsel-backup.service")


def command_to_turn_on(paths: Paths) -> str:
    return f"systemctl{' --user' * (paths.mode == 'user')} enable --now {TIMER}"


def archives_in(place: Path) -> list[Path]:
    """Those that Counsel has named, oldest first."""
    found = (path for path in place.iterdir() if _ARCHIVE.fullmatch(path.name)) if place.exists() else ()
    return sorted(found)


def prune(newest: Path, keep: int, *, is_whole: bool) -> list[Path]:
    """Delete all but `keep` archives, and what a backup that was killed has left. Return the archives.

    Those that lack something take turns in one more place, so that they never push out the whole ones.
    """
    sync_folder(newest.parent)  # so that no power cut takes the new one as well
    for path in newest.parent.iterdir():
        if _PARTIAL.fullmatch(path.name) and path.lstat().st_mtime < time.time() - DAY:
            path.unlink()
    others = [path for path in archives_in(newest.parent) if path != newest]
    old = others[: max(0, len(others) - keep + 1)] if is_whole else others[keep:]
    for path in old:
        path.unlink()
    return old


@contextmanager
def leaving_room(place: Path) -> Iterator[None]:
    """The kernel refuses a write that would take the archive into the disk's reserve."""
    room, before = shutil.disk_usage(place).free - KEEP_FREE, resource.getrlimit(resource.RLIMIT_FSIZE)
    no_room = CounselError(
        f"The backup does not fit in {place} with {format_size(KEEP_FREE)} left free, so none was made. "
        "The older ones are kept. Make room, or name a folder on another disk."
    )
    if room < MIB:
        raise no_room
    with suppress(ValueError):  # the host's own limit is lower
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    except (CounselError, OSError) as error:
        if "File too large" in str(error):
            raise no_room from None
        raise
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def _systemd_says(paths: Paths, *question: str) -> bool:
    with suppress(CounselError):  # there is no systemd
        return host.systemctl(paths, *question, check=False).returncode == 0
    return False
