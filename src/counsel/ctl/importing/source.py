"""Reads another tool's folder. It runs nothing there, and changes nothing.

Root may be reading what an agent could write, so no link may lead out of the folder.
"""

import io
import os
import re
from pathlib import Path

import json5
from dotenv import dotenv_values

from counsel.config.files import decode, read_bytes, tidy
from counsel.config.yamlfile import parse_yaml
from counsel.core.errors import ConfigError, CounselError
from counsel.core.limits import CONFIG_BYTES, MIB
from counsel.core.types import Json
from counsel.ctl import skill_sources
from counsel.ctl.importing.plan import Plan
from counsel.features.team.skills import contents
from counsel.features.team.skills.library import Skill

LARGEST_NOTE = 8 * MIB
SECRET_NAME = re.compile(r"TOKEN|KEY|SECRET|PASSWORD|AUTHORIZATION", re.IGNORECASE)
_LARGEST_JSON = 256 * 1024  # the JSON5 parser is slow


class Source:
    def __init__(self, root: Path, plan: Plan) -> None:
        self.root = root.resolve()
        self.plan = plan

    def has(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def names(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def markdown_in(self, folder: str = "") -> list[str]:
        """At any depth, from that folder, without what is hidden."""
        found = (path.relative_to(self.root / folder) for path in (self.root / folder).rglob("*.[mM][dD]"))
        return sorted(path.as_posix() for path in found if not any(part[0] == "." for part in path.parts))

    def text(self, name: str, limit: int = CONFIG_BYTES) -> str:
        """Empty if it is missing. If it cannot be taken, the plan says why."""
        path = self.root / name
        if not self.has(name) or not self._is_inside(name):
            return ""
        try:
            if not path.is_file():
                raise ConfigError(f"{path}: not a plain file.")
            return tidy(decode(read_bytes(path, limit), path))
        except ConfigError as error:
            self.plan.left.append(str(error))
            return ""

    def env(self, name: str = ".env") -> dict[str, str]:
        found = dotenv_values(stream=io.StringIO(self.text(name)), interpolate=False)
        values = {key: value for key, value in found.items() if value}
        self.plan.secrets += [value for key, value in values.items() if SECRET_NAME.search(key)]
        return values

    def yaml(self, name: str) -> Json:
        try:
            return parse_yaml(self.text(name), str(self.root / name)).data
        except ConfigError as error:
            self.plan.left += error.problems
            return {}

    def json(self, name: str) -> Json:
        try:
            found = json5.loads(self.text(name, _LARGEST_JSON) or "{}")
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            self.plan.left.append(f"{self.root / name}: not a JSON object. Correct it, and import again.")
        return found if isinstance(found, dict) else {}

    def take_skills(self, folder: str, agent: str | None) -> None:
        for main in filter(self._is_inside, self.names(f"{folder}/*/{contents.MAIN}")):
            try:
                found = skill_sources.read(str((self.root / main).parent))
                self.plan.skills[Skill(contents.checked_name(found.name), agent)] = found.files
            except CounselError as error:
                self.plan.left.append(f"{Path(main).parent}: {error}")

    def _is_inside(self, name: str) -> bool:
        if Path(os.path.realpath(self.root / name)).is_relative_to(self.root):
            return True
        self.plan.left.append(f"{name}: a link leads out of the folder. Put a copy in its place.")
        return False
