"""`add-agent`'s offer of daily backups."""

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.backup import daily
from counsel.ctl.output import say, warn
from counsel.ctl.setup.asking import Asker


def offer_backups(paths: Paths, asker: Asker, choice: bool | None, *, is_first_agent: bool) -> None:
    """`choice` is the flag's. The question comes once for a team, and a script gets only a hint."""
    if not host.has_systemd(paths) or (choice is None and not is_first_agent) or daily.is_on(paths):
        return
    if choice is None and asker.is_interactive:
        choice = asker.confirm(f"Back up the team every day to {daily.folder(paths)}, and keep the last 7?")
    if choice is None:
        say(f"For daily backups, run: {daily.command_to_turn_on(paths)}")
    elif choice:
        try:
            host.systemctl(paths, "enable", "--now", daily.TIMER)
            say(f"Daily backups go to {daily.folder(paths)}. They hold no secrets from credentials/.")
        except CounselError as error:
            warn(f"Daily backups are not on. {error}")
