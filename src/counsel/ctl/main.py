"""`counselctl`. Each module in `commands/` is one command, and is imported only when it is needed."""

import importlib
import pkgutil
import re
import sys
from pathlib import Path

import click

from counsel import __version__
from counsel.core.errors import CounselError
from counsel.ctl import commands
from counsel.ctl.output import warn

_SUMMARY = re.compile(r'^def command\(.*?"""(.*?)"""', re.MULTILINE | re.DOTALL)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """From the source, since importing every command would double the time that --help takes."""
        outline = click.Group()
        for name in self.list_commands(ctx):
            source = Path(commands.__path__[0], f"{name.replace('-', '_')}.py").read_text("utf-8")
            summary = _SUMMARY.search(source)
            outline.add_command(click.Command(name, help=summary[1] if summary else None))
        outline.format_commands(ctx, formatter)


@click.group("counselctl", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
def cli() -> None:
    """Set up, watch and steer a team of Counsel agents. Begin with: counselctl add-agent NAME"""


def main() -> None:
    try:
        cli(prog_name="counselctl")
    except CounselError as error:
        warn(error)
        sys.exit(error.exit_code)
    except PermissionError as error:
        warn(f"{error.filename}: permission denied. Use sudo.")
        sys.exit(1)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}." if error.filename else error)
        sys.exit(1)
