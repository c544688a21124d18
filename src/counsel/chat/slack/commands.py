"""Slack gives a slash command only a line of text, so its subcommand and options are read here."""

import math
import re
from collections.abc import Sequence

from counsel.chat.interaction import Command, Option
from counsel.config.problems import suggest
from counsel.core.errors import CounselError
from counsel.core.types import Json

_WORD = re.compile(r"""(?:[\w-]+[:=])?(?:["“][^"”]*["”]|'[^']*')(?!\S)|\S+""")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse(line: str, agent: str, commands: Sequence[Command]) -> tuple[str, Json]:
    """Return the subcommand and its options. A CounselError says how to write them."""
    name, rest = [*line.split(maxsplit=1), "", ""][:2]
    by_name = {command.name: command for command in commands}
    if (command := by_name.get(name.lower() or "help")) is None:
        if name.lower() not in ("", "help"):
            raise CounselError(f"`/{agent}` has no subcommand of that name. {suggest(name[:40], by_name)}")
        lines = [f"`{usage(agent, command)}` {command.description}" for command in commands]
        raise CounselError("\n".join([*lines, f"In a thread, mention me first: `@{agent} /stop`"]))
    try:
        return command.name, _options(rest, command.options)
    except ValueError as error:
        raise CounselError(f"{error} Write it like `{usage(agent, command)}`") from None


def usage(agent: str, command: Command) -> str:
    def shown(option: Option) -> str:
        text = option.name if option.kind is bool else f"{option.name}:…"
        return text if option.is_required else f"[{text}]"

    return " ".join([f"/{agent}", command.name, *map(shown, command.options)])


def _options(text: str, options: Sequence[Option]) -> Json:
    """Take `name:value`, a flag's bare name, and other words as the value of the one option they can mean."""
    by_name, given, loose = {option.name: option for option in options}, dict[str, str](), list[str]()
    for word in _WORD.findall(text):
        name, separator, value = [*re.split("([:=])", word, maxsplit=1), "", ""][:3]
        option = by_name.get(name.lower())
        if option and (separator or (option.kind is bool and not loose)):
            given[option.name] = value if separator else "true"
        else:
            loose.append(word)
    free = [option for option in options if option.kind is not bool and option.name not in given]
    if len(loose) == 2 and loose[0] in (option.name for option in free):
        given[loose[0]] = loose[1]
    elif loose:
        meant = [option for option in free if option.is_required] or free
        if len(meant) != 1:
            raise ValueError("I cannot tell which option that is for.")
        given[meant[0].name] = " ".join(loose)
    if missing := [option.name for option in options if option.is_required and option.name not in given]:
        raise ValueError(f"`{missing[0]}` is missing.")
    return {name: _value(value, by_name[name]) for name, value in given.items()}


def _value(text: str, option: Option) -> object:
    text = text[1:-1] if re.fullmatch(r"""["“][^"”]*["”]|'[^']*'""", text) else text
    try:
        value = _TRUTH[text.lower()] if option.kind is bool else option.kind(text)
        if isinstance(value, int | float) and not (math.isfinite(value) and abs(value) < 2**53):
            raise ValueError
    except (KeyError, ValueError, OverflowError):
        wanted = {bool: "yes or no", int: "a whole number"}.get(option.kind, "a number")
        raise ValueError(f"`{option.name}` takes {wanted}.") from None
    return value
