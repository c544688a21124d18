"""The approved skills of a host, with every version, in `state/team/skills/`. No shell can reach that.

A version is one file, SCOPE/NAME/NUMBER.json, which never changes. Its number can be taken only once, so
launchers and `counselctl` need no lock, and a change that rests on an old version fails.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from counsel.config.paths import Paths
from counsel.core import clock
from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.team.skills import contents
from counsel.features.team.skills.contents import Files

_TEAM = "_team"  # no agent can have this name


class Outdated(CounselError):
    pass


@dataclass(frozen=True)
class Skill:
    name: str
    agent: str | None = None  # None for the whole team

    @property
    def holder(self) -> str:
        return self.agent or "the team"


@dataclass(frozen=True)
class Version:
    number: int
    files: Files = field(repr=False)  # none if the skill was removed
    origin: str  # in words, such as who proposed it
    approved_by: str
    at: float
    undo_to: int  # the version that an undo brings back; 0 for none


class Library:
    def __init__(self, paths: Paths) -> None:
        self.root = paths.team / "skills"

    def skills(self) -> list[Skill]:
        """All that have a history, also those that were removed."""
        found = [
            Skill(name, None if scope == _TEAM else scope)
            for scope in _names_in(self.root)
            for name in _names_in(self.root / scope)
        ]
        return [skill for skill in found if self.latest_number(skill)]

    def latest_number(self, skill: Skill) -> int:
        """0 if it has no version."""
        names = _names_in(self._folder(skill))
        return max((int(name[:-5]) for name in names if re.fullmatch(r"[0-9]+\.json", name)), default=0)

    def file_of(self, skill: Skill, number: int) -> Path:
        return self._folder(skill) / f"{number}.json"

    def version(self, skill: Skill, number: int) -> Version:
        path = self.file_of(skill, number)
        try:
            stored = json.loads(path.read_bytes())
            return Version(**stored | {"files": contents.unpack(stored["files"])})
        except FileNotFoundError:
            raise CounselError(
                f"{skill.name} has no version {number}. See: counselctl skills log {skill.name}"
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise CounselError(f"{path} is damaged. Delete it, to go back to the version before.") from None

    def files(self, skill: Skill) -> Files:
        """Of its latest version. Empty if it is not installed."""
        number = self.latest_number(skill)
        return self.version(skill, number).files if number else {}

    def describe(self, skill: Skill) -> Json | None:
        """None if it was removed."""
        version = self.version(skill, self.latest_number(skill))
        if not version.files:
            return None
        return {
            **asdict(skill),
            "version": version.number,
            "description": contents.front_matter(version.files).get("description", ""),
            "origin": version.origin,
            "approved_by": version.approved_by,
            "at": version.at,
        }

    def install(self, skill: Skill, files: Files, *, after: int, origin: str, by: str) -> Version:
        """Store the version that follows the number `after`. No files remove the skill."""
        if files:
            contents.check(files)
        return self._add(skill, Version(after + 1, files, origin, by, clock.now(), undo_to=after))

    def undo(self, skill: Skill, by: str) -> Version:
        """Go one version back, and further with each call. That is itself recorded as a version."""
        latest = self.version(skill, self.latest_number(skill))
        if not (latest.undo_to or latest.files):
            raise CounselError(f"{skill.name} has nothing left to undo.")
        blank = Version(0, {}, "", "", 0, undo_to=0)
        earlier = self.version(skill, latest.undo_to) if latest.undo_to else blank
        origin = f"an undo, back to version {earlier.number}" if earlier.number else "an undo of its install"
        return self._add(
            skill, replace(earlier, number=latest.number + 1, origin=origin, approved_by=by, at=clock.now())
        )

    def _add(self, skill: Skill, version: Version) -> Version:
        path = self.file_of(skill, version.number)
        draft = path.with_name(f".{os.urandom(8).hex()}")
        umask = os.umask(0o007)  # every launcher writes here, by the group that the folders pass down
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        finally:
            os.umask(umask)
        try:
            with draft.open("x", encoding="utf-8") as file:
                os.fchmod(file.fileno(), 0o640)
                json.dump(asdict(version) | {"files": contents.pack(version.files)}, file)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, path)
            for folder in path.parents[:2]:
                sync_folder(folder)
        except FileExistsError:
            raise Outdated(f"{skill.name} has been changed meanwhile, so this was not installed.") from None
        finally:
            draft.unlink(missing_ok=True)
        return version

    def _folder(self, skill: Skill) -> Path:
        return self.root / (skill.agent or _TEAM) / contents.checked_name(skill.name)


def _names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return []
