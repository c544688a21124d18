"""`counselctl`. Each module in `commands/` is one command, and is imported only when it is needed."""

import importlib
import pkgutil
import sys

import click

from counsel import __version__
from counsel.core.errors import CounselError
from counsel.ctl import commands
from counsel.ctl.output import warn

# The headings of --help. Within one, the commands stand in the order in which people need them.
JOBS = {
    "Set up a team": "demo add-agent add-team import add-repo setup remove-agent install uninstall models",
    "Configure it": "edit check allow pairing network skills install-plugin prepare",
    "Give it secrets": "set-token set-key set-secret login",
    "See what it does": "status watch web tasks cost audit why doctor metrics",
    "Steer it": "ask queue approvals schedules goals registry memory stop-all resume restart",
    "Wake it with events": "notify add-webhook try-webhook routes events",
    "Act as an agent": "shell tools call mcp",
    "Keep it safe": "backup restore erase",
}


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
        for heading, names in JOBS.items():
            found = filter(None, (self.get_command(ctx, name) for name in names.split()))
            room = formatter.width - 20
            with formatter.section(heading):
                formatter.write_dl([(f"{one.name:14}", one.get_short_help_str(room)) for one in found])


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
