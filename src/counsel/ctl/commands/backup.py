import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import click

from counsel.config.paths import Paths
from counsel.core.errors import ConfigError, CounselError
from counsel.core.limits import MIB
from counsel.ctl.agents import chosen
from counsel.ctl.output import say, warn


@click.command()
@click.argument("file", default=".", metavar="[FILE]", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--secrets", is_flag=True, help="Include credentials/, and the keys in the agents' homes.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option("--everything", is_flag=True, help="Also save the folders under `backup.exclude`.")
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    metavar="COUNT",
    help="Keep only this many backups in the folder FILE, and leave the disk's last gigabyte free.",
)
def command(file: Path, secrets: bool, force: bool, everything: bool, keep: int | None) -> None:
    """Save the team in one tar.gz, while it runs.

    It holds the config, the units' drop-ins, the memory, and each agent's database, history and files.
    FILE may be a folder, by default the current one, or - for stdout. Prints the file's name. Exits 1 if
    a file had to be left out.
    """
    from counsel.ctl.backup import daily
    from counsel.ctl.backup.save import save, save_as

    paths, agents = Paths.find(), chosen(None)
    if paths.mode == "system" and os.geteuid() != 0:
        raise CounselError("Only root can read every agent's state. Use sudo.")
    if keep and not file.is_dir():
        raise CounselError(f"--keep needs a folder, and {file} is none. Create it, or leave out --keep.")
    exclude = () if everything else _excluded(paths)
    if str(file) == "-":
        if sys.stdout.isatty():
            raise CounselError("An archive is not for a terminal. Redirect stdout, or name a file.")
        problems = save(paths, agents, sys.stdout.fileno(), secrets=secrets, exclude=exclude)
    else:
        file = _destination(paths, file, force)
        with daily.leaving_room(file.parent) if keep else nullcontext():
            problems = save_as(paths, agents, file, secrets=secrets, exclude=exclude)
        say(file)
        kept = "with secrets" if secrets else "without secrets (see --secrets)"
        warn(f"Saved {', '.join(agents)} {kept}: {file.stat().st_size / MIB:.1f} MiB.")
        for old in daily.prune(file, keep, is_whole=not problems) if keep else ():
            warn(f"Deleted {old}.")
    for folder in sorted((paths.state / "agents").glob("*")):
        if folder.name not in agents:
            warn(f"{folder} belongs to no agent in the config, and is not included.")
    if problems:
        raise CounselError("\n".join([*problems, "All else is saved."]))


def _excluded(paths: Paths) -> tuple[str, ...]:
    from counsel.config.load import load_team

    try:
        return load_team(paths).backup.exclude
    except ConfigError:  # a broken config is no reason to go without a backup
        return ()


def _destination(paths: Paths, file: Path, force: bool) -> Path:
    if file.is_dir():
        file /= f"counsel-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz"
    if file.exists() and not file.is_file():
        raise CounselError(f"{file} is no plain file. Use - to write to stdout.")
    if file.exists() and not force:
        raise CounselError(f"{file} exists. Choose another name, or replace it with --force.")
    for folder in (paths.config, paths.state / "agents", paths.shared, paths.memory):
        if file.parent.resolve().is_relative_to(folder.resolve()):
            raise CounselError(f"{folder} is itself backed up, and agents read there. Name a FILE elsewhere.")
    return file
