"""Reads another tool's folder. It runs nothing there, and changes nothing.

Root may be reading what an agent could write, so no link may lead out of the folder.
"""

import glob
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import json5
from dotenv import dotenv_values

from counsel.config.files import decode, read_bytes, tidy
from counsel.config.yamlfile import parse_yaml, texts_in
from counsel.core.errors import ConfigError, CounselError
from counsel.core.limits import CONFIG_BYTES, MIB
from counsel.core.types import Json
from counsel.ctl import skill_sources
from counsel.ctl.importing.plan import Plan
from counsel.ctl.importing.settings import Settings
from counsel.features.team.skills import contents, folders
from counsel.features.team.skills.library import Skill

LARGEST_NOTE = 8 * MIB
SECRET_NAME = re.compile(r"TOKEN|KEY|SECRET|PASSWORD|AUTHORIZATION", re.IGNORECASE)
_NO_SECRET = re.compile(r"\$\{.*|[0-9.]{0,9}|true|false", re.IGNORECASE)
_DEEPEST_SKILL = 4  # folders, as in skills/mlops/training/NAME
_LARGEST_JSON = 256 * 1024  # the JSON5 parser is slow


class Source:
    def __init__(self, root: Path, plan: Plan) -> None:
        self.root = root.resolve()
        self.plan = plan
        if self.root not in plan.roots:
            plan.roots.append(self.root)

    def below(self, folder: str) -> "Source":
        return Source(self.root / folder, self.plan)

    def has(self, name: str) -> bool:
        return os.path.lexists(self.root / name)

    def names(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def folders(self, pattern: str) -> list[str]:
        return [name for name in self.names(pattern) if (self.root / name).is_dir() and self._is_inside(name)]

    def leave(self, advice: Mapping[str, str]) -> None:
        """Name those of these files that are there, each with what to do instead."""
        for name in filter(self.has, advice):
            self.plan.seen.add(self.root / name)
            self.plan.left.append(f"{self.plan.shown(self.root / name)}: {advice[name]}")

    def note_secrets(self, settings: Json) -> None:
        """A number is a count, as in `max_tokens`, and ${NAME} only names a variable."""
        keys = (text for at, text in texts_in(settings) if SECRET_NAME.search(str(at[-1])))
        self.plan.secrets += [key for key in keys if not _NO_SECRET.fullmatch(key)]

    def markdown_in(self, folder: str = "") -> list[str]:
        """At any depth, from that folder, without what is hidden."""
        found = (path.relative_to(self.root / folder) for path in (self.root / folder).rglob("*.[mM][dD]"))
        return sorted(path.as_posix() for path in found if not any(part[0] == "." for part in path.parts))

    def text(self, name: str, limit: int = CONFIG_BYTES) -> str:
        """Empty if it is missing. If it cannot be taken, the plan says why."""
        path = self.root / name
        self.plan.seen.add(path)
        if not self.has(name) or not self._is_inside(name):
            return ""
        try:
            if not path.is_file():
                raise ConfigError(f"{path}: not a plain file.")
            return tidy(decode(read_bytes(path, limit), path))
        except ConfigError as error:
            self.plan.left.append(str(error))
            self.plan.unreadable.append(path)
            return ""

    def env(self, name: str = ".env") -> Json:
        found = dotenv_values(stream=io.StringIO(self.text(name)), interpolate=False)
        values = {key: value for key, value in found.items() if value}
        self.note_secrets(values)
        return self._tracked(name, values)

    def yaml(self, name: str) -> Json:
        try:
            return self._tracked(name, parse_yaml(self.text(name), str(self.root / name)).data)
        except ConfigError as error:
            self.plan.left += error.problems
            self.plan.unreadable.append(self.root / name)
            return {}

    def json(self, name: str, list_as: str = "") -> Json:
        """With `list_as`, a file that is a list counts as an object with that one key."""
        try:
            found = json5.loads(self.text(name, _LARGEST_JSON) or "{}")
            found = {list_as: found} if list_as and isinstance(found, list) else found
            if isinstance(found, dict):
                return self._tracked(name, found)
        except (ValueError, RecursionError):
            pass
        self.plan.left.append(f"{self.root / name}: not a JSON object. Correct it, and import again.")
        self.plan.unreadable.append(self.root / name)
        return {}

    def take_skills(
        self,
        folder: str,
        agent: str | None,
        left_out: Mapping[str, str] | None = None,
        only: Sequence[str] | None = None,
    ) -> None:
        """`left_out` has a reason for each skill that must stay behind. `only` names all that may come."""
        behind: dict[str, list[str]] = {}
        for place in self._skill_folders(folder, _DEEPEST_SKILL):
            path = self.root / place
            self.plan.seen.add(path)
            try:
                found = skill_sources.read(str(path))
                skill = Skill(contents.checked_name(found.name), agent)
            except CounselError as error:
                self.plan.left.append(f"{self.plan.shown(path)}: {error}")
                continue
            names = [path.name, skill.name, contents.front_matter(found.files).get("name", "")]
            reasons = [left_out[name] for name in names if left_out and name in left_out]
            if only is not None and not set(names) & set(only):
                reasons.append(f"{agent} could not use them")
            if self.plan.skills.get(skill, found.files) != found.files:
                reasons.append("another skill has the same name")
            if reasons:
                behind.setdefault(reasons[0], []).append(self.plan.shown(path))
                continue
            self.plan.skills[skill] = found.files
            if hidden := [self.plan.shown(each) for each in _left_out_of_a_skill(path)]:
                self.plan.left.append(f"{', '.join(hidden)}: a skill has no hidden or built files.")
        self.plan.left += [f"The skills {', '.join(places)}: {why}." for why, places in behind.items()]

    def _skill_folders(self, folder: str, depth: int) -> Iterator[str]:
        for inner in self.folders(f"{glob.escape(folder)}/[!.]*") if depth else ():
            if not self.has(main := f"{inner}/{contents.MAIN}"):
                yield from self._skill_folders(inner, depth - 1)
            elif self._is_inside(main):
                yield inner

    def _tracked(self, name: str, data: Json) -> Json:
        return self.plan.settings.setdefault(self.root / name, Settings(data))

    def _is_inside(self, name: str) -> bool:
        if Path(os.path.realpath(self.root / name)).is_relative_to(self.root):
            return True
        self.plan.left.append(f"{name}: a link leads out of the folder. Put a copy in its place.")
        self.plan.seen.add(self.root / name)
        self.plan.unreadable.append(self.root / name)
        return False


def _left_out_of_a_skill(folder: Path) -> Iterator[Path]:
    for parent, inner, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*inner, *files) if folders.is_left_out(name))
        inner[:] = [name for name in inner if not folders.is_left_out(name)]
