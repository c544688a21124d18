"""Applies the agent's permission rules to a command that Claude Code does not run itself. Pure.

It errs towards refusing and asking: a `deny` or `ask` rule counts wherever in the command its pattern
could begin, and an `allow` rule counts only for plain commands.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Literal

from counsel.config.schema import Permissions

_SEPARATORS = re.compile(r"[;&|\n()`{}]+")
_NOT_PLAIN = re.compile(r"[`$<>(){}\\]")
_HARMLESS_REDIRECTION = re.compile(r"\s[12&]?>\s*(?:/dev/null|&[12])(?=[\s;&|]|$)")


def judge(command: str, permissions: Permissions) -> Literal["allow", "ask", "deny"]:
    if any(_may_cover(rule, command) for rule in permissions.deny):
        return "deny"
    if any(_may_cover(rule, command) for rule in permissions.ask):
        return "ask"
    return "allow" if permissions.mode == "auto" or _is_allowed(command, permissions.allow) else "ask"


def _may_cover(rule: str, command: str) -> bool:
    tool, pattern = _parts(rule)
    if fnmatchcase("Bash", tool):
        return any(_matches(pattern, text) for text in (command.strip(), *_possible_commands(command)))
    if tool in ("Read", "Edit") and pattern != "*":  # Claude Code applies these to the paths in a command
        path = "*" + pattern.replace("**/", "").lstrip("~./")
        words = re.split(r"[\s;&|()`<>]+", _unquoted(command))
        return any(_matches(path, word) or _matches(path, f"{word}/") for word in words)
    return False


def _possible_commands(command: str) -> Iterator[str]:
    """From each word on, since that may follow a wrapper such as `timeout 5`, or stand inside `sh -c`."""
    for part in _SEPARATORS.split(_unquoted(command)):
        words = re.sub(r"\d?[<>]+\s*\S*", " ", part).split()
        for start, word in enumerate(words):
            for program in {word, word.rpartition("/")[2]}:
                yield " ".join([program, *words[start + 1 :]])


def _is_allowed(command: str, rules: Iterable[str]) -> bool:
    patterns = [pattern for tool, pattern in map(_parts, rules) if tool == "Bash"]
    if "*" in patterns or command in patterns:
        return True
    command = _HARMLESS_REDIRECTION.sub("", command)
    parts = filter(None, map(str.strip, _SEPARATORS.split(command)))
    is_plain = not _NOT_PLAIN.search(command)
    return is_plain and all(any(_matches(pattern, part) for pattern in patterns) for part in parts)


def _parts(rule: str) -> tuple[str, str]:
    tool, _, pattern = rule.partition("(")
    return tool, pattern.removesuffix(")") or "*"


def _matches(pattern: str, text: str) -> bool:
    """Only * is special. `ls *` and `ls:*` both cover a bare `ls` too."""
    pattern = re.sub(r":\*$", " *", pattern).replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(text, pattern) or (pattern.endswith(" *") and fnmatchcase(text, pattern[:-2]))


def _unquoted(command: str) -> str:
    return re.sub(r"""["'\\]""", "", command.replace("\\\n", ""))
