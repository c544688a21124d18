from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.output import say, warn


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--agent", "only", metavar="NAME", help="Restore this agent alone. The others may go on running."
)
@click.option("--force", is_flag=True, help="Replace what is here. It is backed up first.")
@click.option(
    "--no-catch-up", is_flag=True, help="Do not answer what was sent between the backup and the next start."
)
@click.option("--dry-run", is_flag=True, help="Only check the archive, and say what it holds.")
def command(file: Path, only: str | None, force: bool, no_catch_up: bool, dry_run: bool) -> None:
    """Bring a team back from a backup, on this host or a new one.

    It checks the whole archive first, creates the users, and enables the units. It starts nothing,
    since the old host may still be running the same bots.
    """
    from counsel.ctl import host
    from counsel.ctl.backup.archive import Archive
    from counsel.ctl.backup.next_steps import next_steps
    from counsel.ctl.backup.restore import Restore

    paths = Paths.find()
    if not dry_run:
        host.require_root(paths)
    if not file.is_file():
        raise CounselError(f"{file} is read several times, so it must be a plain file. Save it as one first.")
    # Forks share its position, which a buffer would not notice.
    with file.open("rb", buffering=0) as opened:
        archive = Archive(file, opened)
        made, kept = archive.manifest, "with" if archive.manifest.secrets else "without"
        say(f"{file}: {', '.join(made.agents)}, {kept} secrets, made at {made.created_at}")
        if dry_run:
            return
        restore = Restore(paths, archive, only and only.lower(), catch_up=not no_catch_up)
        restore.check()
        if restore.replaces_something():
            if not force:
                raise CounselError(
                    f"This would replace what is in {paths.config} and {paths.state}. "
                    "Add --force to do so; it is backed up first."
                )
            earlier, problems = restore.keep_what_is_there()
            say(f"What was here is saved, with its secrets, as {earlier}")
            for problem in problems:
                warn(problem)
        restore.run()
    say(f"Restored {', '.join(restore.agents)}.")
    if host.has_systemd(paths) and restore.agents:
        host.systemctl(paths, "enable", "counsel.target", *map(host.unit, restore.agents))
    say("\n  ".join(["Next:", *next_steps(paths, made, restore.agents)]))
