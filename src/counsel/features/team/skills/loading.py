"""Gives Claude the latest approved version of each skill, as a copy in the agent's `session/` folder."""

import shutil
from pathlib import Path

from counsel.claude.spec import SessionSpec
from counsel.core.audiences import TEAM, may_read
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.features.team.skills import contents, folders
from counsel.features.team.skills.library import Library, Skill
from counsel.runtime.runtime import Runtime


class Loader:
    def __init__(self, runtime: Runtime, library: Library) -> None:
        self._runtime = runtime
        self._library = library
        self._root = runtime.config.dirs.skills
        self._is_swept = False

    def adjust(self, spec: SessionSpec, session: Session) -> None:
        """Each version has its own path, so a new one restarts Claude and leaves a running turn alone."""
        if not self._is_swept:
            for version in self._root.glob("*"):  # the folder itself stays, since private shells mount it
                shutil.rmtree(version, ignore_errors=True)
            self._is_swept = True
        for name, folder in self.installed().items() if may_read(session.audience, TEAM) else ():
            operators = self._runtime.config.paths.config / "skills" / name
            spec.plugins[:] = [*(path for path in spec.plugins if path != operators), folder]

    def installed(self) -> dict[str, Path]:
        """By name. The agent's own skill takes the place of the team's."""
        found = {}
        skills = self._library.skills()
        for agent in (None, self._runtime.config.name):
            for skill in (skill for skill in skills if skill.agent == agent):
                try:
                    if folder := self._copy_of(skill):
                        found[skill.name] = folder
                except CounselError as error:
                    self._runtime.problems.report(f"The skill {skill.name} is not loaded. {error}")
        return found

    def _copy_of(self, skill: Skill) -> Path | None:
        number = self._library.latest_number(skill)
        folder = self._root / f"{'own' if skill.agent else 'team'}-{number}" / skill.name
        if not folder.exists():
            if not (files := self._library.version(skill, number).files):
                return None
            contents.check(files)
            folders.write(folder, files)
        return folder
