"""Skills and Claude Code plugins from the config folder. Claude Code loads either as a local plugin."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from counsel.config.files import read_text
from counsel.config.load import Config
from counsel.config.problems import suggest
from counsel.core.errors import ConfigError

# Claude Code passes over a skill without this, and says nothing.
_DESCRIBED = re.compile(r"--- *\n(?:(?!---).*\n)*?description:")


def folders(config: Config) -> list[Path]:
    return list(dict.fromkeys(folder for _, _, folder in _listed(config)))


def fingerprint(folder: Path) -> list[int]:
    """Changes when a file does that Claude Code reads only as it starts."""
    patterns = ("SKILL.md", ".claude-plugin/*", "skills/*/SKILL.md", "commands/*", "agents/*", "hooks/*.json")
    with suppress(OSError):
        return [path.stat().st_ctime_ns for pattern in patterns for path in sorted(folder.glob(pattern))]
    return []


def problems(config: Config) -> Iterator[str]:
    for key, index, folder in _listed(config):
        try:
            _check(key, folder)
        except ConfigError as error:
            yield f"{config.where(key, index)}: {error}"


def _listed(config: Config) -> Iterator[tuple[str, int, Path]]:
    for key, names in (("skills", config.agent.skills), ("plugins", config.agent.plugins)):
        for index, name in enumerate(names):
            yield key, index, config.paths.config / key / name


def _check(key: str, folder: Path) -> None:
    manifest = folder / ".claude-plugin" / "plugin.json"
    if not folder.is_dir():
        known = [path.name for path in folder.parent.glob("[!.]*") if path.is_dir()]
        advice = suggest(folder.name, known) if known else "Put it there."
        raise ConfigError(f"there is no folder {folder}. {advice}")
    if key == "skills":
        if not _DESCRIBED.match(read_text(folder / "SKILL.md")):
            raise ConfigError(f"{folder}/SKILL.md must begin with `description: …` between two lines of ---.")
    elif manifest.exists():
        try:
            json.loads(read_text(manifest))
        except json.JSONDecodeError as error:
            raise ConfigError(f"{manifest}:{error.lineno}: {error.msg}. Correct the JSON.") from None
    elif not any((folder / part).is_dir() for part in ("skills", "commands", "agents", "hooks")):
        raise ConfigError(f"{folder} is not a plugin. Name the folder that holds .claude-plugin/plugin.json.")
