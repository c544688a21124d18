"""Prints counselctl(1), from the commands' own help."""

import inspect
import re
from collections.abc import Iterator

import click

from counsel import __version__
from counsel.ctl.main import cli

_END = r""".SH ENVIRONMENT
.TP
.B COUNSEL_HOME
Keep config, state and sockets in this one folder.
.TP
.B COUNSEL_MODE
\fBsystem\fR or \fBuser\fR: which team to act on, where you have both.
.TP
.B NO_COLOR
Print no colours.
.SH FILES
.TP
.I /etc/counsel
The config, and the secrets in \fIcredentials\fR.
.TP
.I /var/lib/counsel
The team's memory, and each agent's workspace and history.
.TP
.I /usr/share/doc/counsel
The manual.
.SH SEE ALSO
.BR counsel\-agent (1),
.BR systemctl (1),
.BR journalctl (1)"""


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"[^\x00-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)
    return re.sub(r"(?m)^(?=[.'])", r"\\&", text)


def description(command: click.Command) -> Iterator[str]:
    for paragraph in inspect.cleandoc(command.help or "").partition("\f")[0].split("\n\n"):
        is_verbatim = paragraph.startswith("\b")
        yield ".PP"
        yield f".nf\n{roff(paragraph[2:])}\n.fi" if is_verbatim else roff(paragraph)


def sections(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        if command is None or command.hidden:
            continue
        context = click.Context(command, parent, name)
        yield ".SS " + roff(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
        yield from description(command)
        for option in command.params:
            if isinstance(option, click.Option) and (record := option.get_help_record(context)):
                yield f".TP\n\\fB{roff(record[0])}\\fR\n{roff(record[1])}"
        if isinstance(command, click.Group):
            yield from sections(command, context)


def page() -> Iterator[str]:
    yield f'.TH COUNSELCTL 1 "" "Counsel {__version__}"'
    yield ".SH NAME\ncounselctl \\- set up, watch and steer a team of Counsel agents"
    yield ".SH SYNOPSIS\n.B counselctl\n.I COMMAND\n.RI [ ARGUMENTS ]"
    yield ".SH DESCRIPTION"
    yield from description(cli)
    yield ".SH COMMANDS"
    yield from sections(cli, click.Context(cli, info_name="counselctl"))
    yield _END


if __name__ == "__main__":
    print("\n".join(page()))
