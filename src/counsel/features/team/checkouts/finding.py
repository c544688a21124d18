"""Finds the instructions and skills in the workspace. The shell can write all of it, so all is bounded."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import yaml

from counsel.config.load import Config
from counsel.core.envelope import shorten
from counsel.runtime.files import read_instructions

_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_SKILL_FOLDERS = (".claude/skills", ".agents/skills")
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\.\w+)")
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)\n---", re.DOTALL)
_MOST_ENTRIES = 1000  # looked at in one folder
_MOST_SKILLS = 50
_MOST_IMPORTS = 10
_LONGEST_FILE = 40_000  # bytes; Claude Code warns past this


def instructions(config: Config, at_work_in: Path | None) -> dict[str, str]:
    """Texts by path: of the workspace, of each checkout in it, and of the folders down to `at_work_in`."""
    workspace = config.dirs.workspace
    folders = [folder for folder in _folders_in(workspace) if os.path.lexists(folder / ".git")]
    if at_work_in and (inner := Path(os.path.normpath(at_work_in))).is_relative_to(workspace):
        below = [folder for folder in (inner, *inner.parents) if workspace in folder.parents]
        folders = [*reversed(below), *folders]
    found: dict[str, str] = {}
    for folder in dict.fromkeys([workspace, *folders]):
        for path, text in _of_folder(config, folder):
            if text not in found.values():  # CLAUDE.md is often a link to AGENTS.md
                found[str(path)] = text
    found.pop(str(config.dirs.team.workspace / "CLAUDE.md"), None)  # it is in the system prompt
    return found


def _of_folder(config: Config, folder: Path) -> Iterator[tuple[Path, str]]:
    for path in (folder / name for name in _FILES):
        if text := _read(config, path):
            yield path, text
            for name in _IMPORT.findall(text)[:_MOST_IMPORTS]:
                if imported := _read(config, path.parent / name):
                    yield path.parent / name, imported
    is_loaded_by_claude = config.agent.trust_workspace and folder == config.dirs.workspace
    for skills in () if is_loaded_by_claude else (folder / name for name in _SKILL_FOLDERS):
        listed = (_skill(config, skill / "SKILL.md") for skill in _folders_in(skills)[:_MOST_SKILLS])
        if lines := list(filter(None, listed)):
            yield skills, "\n".join(["Skills. When one applies, Read its file and follow it.", *lines])


def _skill(config: Config, path: Path) -> str:
    if not (text := _read(config, path)):
        return ""
    description = text
    if front := _FRONT_MATTER.match(text):
        description = front[1]
        with suppress(yaml.YAMLError, TypeError, KeyError, RecursionError):
            if isinstance(stated := yaml.load(front[1][:4000], yaml.BaseLoader)["description"], str):
                description = stated
    return f"- {path}: {shorten(' '.join(description.split()), 500)}"


def _read(config: Config, path: Path) -> str:
    return read_instructions(config, path, _LONGEST_FILE).strip() if os.path.lexists(path) else ""


def _folders_in(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in islice(entries, _MOST_ENTRIES) if entry.is_dir())
    return []
