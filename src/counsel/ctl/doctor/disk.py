"""What each agent keeps on the disk, and whether the daily backups are being made."""

import shlex
import time
from collections.abc import Iterator

from counsel.config.load import Config
from counsel.config.paths import Paths
from counsel.control.disk import DiskReport
from counsel.core.limits import DAY
from counsel.core.sizes import format_size
from counsel.ctl.agents import ask
from counsel.ctl.backup import daily
from counsel.ctl.findings import Finding

_NEARLY_FULL = 0.9
_MOST_NAMED = 3


def examine(config: Config) -> Iterator[Finding]:
    """Only a running launcher can have its shells measure their folders."""
    report: DiskReport = ask(config.name, "disk", timeout=320)
    used, limit = report["used_bytes"] or 0, report["limit_bytes"]
    of_shells = used - report["launcher_bytes"]
    private = report["private_chats_bytes"]
    detail = (
        f"{format_size(used)}: {format_size(of_shells - private)} in the team's folders, "
        f"{format_size(private)} in those of private chats, "
        f"{format_size(report['launcher_bytes'])} in the launcher's"
    )
    if largest := report["largest"][:_MOST_NAMED]:
        detail += ". The largest: " + ", ".join(f"{path} ({format_size(size)})" for path, size in largest)
    if limit and of_shells > limit * _NEARLY_FULL:
        fix = f"Have it delete files, or raise `sandbox.disk`, which is {format_size(limit)}."
        yield Finding("disk use", "fault" if of_shells > limit else "warning", detail, fix)
    else:
        yield Finding("disk use", "ok", detail)
    if unused := sorted(report["unused_private"], key=lambda folder: folder[1], reverse=True):
        total = format_size(sum(size for _, size in unused))
        detail = f"{len(unused)} private chat(s) with no session left still have {total} of files"
        fix = f"Ask their people, and then delete them; the largest with: rm -r {shlex.quote(unused[0][0])}"
        yield Finding("disk use", "warning", detail, fix)


def backups(paths: Paths) -> Iterator[Finding]:
    """An operator who has not turned the timer on may well back up in another way."""
    if not daily.is_on(paths):
        return
    folder, scope = daily.folder(paths), " --user" * (paths.mode == "user")
    try:
        newest = max((path.stat().st_mtime for path in daily.archives_in(folder)), default=None)
    except PermissionError:
        yield Finding("backups", "skipped", f"only root can read {folder}", "Use sudo.")
        return
    fix = f"See why with: journalctl{scope} -u counsel-backup"
    if daily.has_failed(paths):
        yield Finding("backups", "fault", "the last daily backup failed", fix)
    elif newest is None:
        yield Finding("backups", "ok", f"the first daily backup will go to {folder}")
    elif time.time() - newest > 2 * DAY:
        yield Finding("backups", "warning", f"the newest backup in {folder} is over two days old", fix)
    else:
        yield Finding("backups", "ok", f"daily, in {folder}")
