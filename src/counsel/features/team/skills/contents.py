"""What a skill may hold, and how a change to one is shown. Nothing here does I/O."""

import base64
import difflib
import re
import unicodedata
from collections.abc import Mapping
from pathlib import PurePosixPath

import yaml

from counsel.core.errors import CounselError
from counsel.core.limits import MIB

Files = dict[str, bytes]  # by path in the skill's folder

MAIN = "SKILL.md"
MOST_FILES = 200
MOST_BYTES = 8 * MIB
LONGEST_PROPOSAL = 60_000  # characters, which an owner must be able to read

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_FRONT_MATTER = re.compile(r"--- *\n(.*?)\n--- *(?:\n|\Z)", re.DOTALL)
_LONGEST_FRONT_MATTER = 20_000
_JOINERS = "\u200c\u200d"  # Persian and emoji need them
_UNSEEN_CATEGORIES = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
_SELECTORS = range(0xE0100, 0xE01F0)


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise CounselError(
            f"{name[:80]!r} cannot name a skill. Use up to 64 lower-case letters, digits, - and _."
        )
    return name


def front_matter(files: Mapping[str, bytes]) -> dict[str, str]:
    """Its keys, with the values that are text. Like Claude Code, this is lenient about the YAML."""
    text = files.get(MAIN, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if not (found := _FRONT_MATTER.match(text[:_LONGEST_FRONT_MATTER])):
        return {}
    try:
        data = yaml.load(found[1], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        data = dict(re.findall(r"^['\"]?([\w-]+)['\"]? *:(.*)$", found[1], re.MULTILINE))
    items = data.items() if isinstance(data, dict) else ()
    return {key: " ".join(value.split()) if isinstance(value, str) else "" for key, value in items}


def check(files: Mapping[str, bytes]) -> None:
    if len(files) > MOST_FILES or sum(map(len, files.values())) > MOST_BYTES:
        raise CounselError(too_large())
    for path in files:
        parts = path.split("/")
        is_plain = all(part and part[0] != "." and len(part.encode(errors="replace")) < 256 for part in parts)
        if not (is_plain and path.isprintable() and len(path) < 1000):
            raise CounselError(f"{path[:100]!r} cannot be a file of a skill. Name one like scripts/run.sh.")
        if clash := next((str(up) for up in PurePosixPath(path).parents if str(up) in files), None):
            raise CounselError(f"{clash} cannot be both a file and a folder. Rename one.")
    if not front_matter(files).get("description"):
        raise CounselError(f"{MAIN} must begin with `description: …` between two lines of ---.")


def too_large() -> str:
    return f"A skill holds at most {MOST_FILES} files and {MOST_BYTES // MIB} MiB. Leave some out."


def proposed(current: Mapping[str, bytes], name: str, changes: Mapping[str, str]) -> Files:
    """The skill with these files written. An empty text deletes its file."""
    if sum(map(len, (*changes, *changes.values()))) > LONGEST_PROPOSAL:
        raise CounselError(f"A proposal holds at most {LONGEST_PROPOSAL:,} characters. Shorten it.")
    files = dict(current)
    for path, given in changes.items():
        text = given.replace("\r\n", "\n")
        if unseen := next(filter(_is_unseen, text), None):
            raise CounselError(
                f"{path[:100]} holds the character U+{ord(unseen):04X}, which an owner cannot see. Remove it."
            )
        if text:
            files[path] = text.encode()
        else:
            files.pop(path, None)
    check(files)
    if MAIN in changes and "name" not in front_matter(files):
        # Without it, Claude Code knows the skill only as NAME:NAME.
        files[MAIN] = files[MAIN].replace(b"\n", f"\nname: {name}\n".encode(), 1)
    elif MAIN in changes and front_matter(files)["name"] != name:
        raise CounselError(f"{MAIN} gives another `name` than {name}. Make them the same.")
    return files


def _is_unseen(character: str) -> bool:
    is_hidden = unicodedata.category(character) in _UNSEEN_CATEGORIES or ord(character) in _SELECTORS
    return is_hidden and character not in f"\n\t{_JOINERS}"


def runs_unasked(files: Mapping[str, bytes]) -> bool:
    """Whether Claude Code would run commands, or allow tools, just because the skill is there or is used."""
    has_keys = bool(front_matter(files).keys() & {"allowed-tools", "hooks"})
    has_commands = any(mark in files.get(MAIN, b"") for mark in (b"!`", b"```!"))
    return has_keys or has_commands or any(path.startswith(("hooks/", "monitors/")) for path in files)


def diff(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> str:
    """A unified diff of every file that differs."""
    lines = []
    for path in _in_order({**old, **new}):
        if old.get(path) != new.get(path):
            before, after = (_as_text(files.get(path, b"")).splitlines() for files in (old, new))
            old_name, new_name = (path if path in files else "/dev/null" for files in (old, new))
            found = list(difflib.unified_diff(before, after, old_name, new_name, lineterm=""))
            lines += found or [f"{path} changes only in its line ends, or is not text."]
    return "\n".join(lines)


def whole_text(files: Mapping[str, bytes]) -> str:
    if list(files) == [MAIN]:
        return _as_text(files[MAIN]).rstrip()
    return "\n\n".join(f"==> {path} <==\n{_as_text(files[path]).rstrip()}" for path in _in_order(files))


def _in_order(files: Mapping[str, bytes]) -> list[str]:
    return sorted(files, key=lambda path: (path != MAIN, path))


def _as_text(data: bytes) -> str:
    return f"({len(data)} bytes that are not text)" if b"\0" in data else data.decode("utf-8-sig", "replace")


def pack(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: base64.b64encode(data).decode() for path, data in files.items()}


def unpack(packed: Mapping[str, str]) -> Files:
    return {path: base64.b64decode(data) for path, data in packed.items()}
