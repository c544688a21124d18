"""What every request's handler needs."""

import logging
from datetime import date, datetime, tzinfo
from zoneinfo import ZoneInfo

from aiohttp import web

from counsel.config.load import load_team
from counsel.config.paths import Paths
from counsel.config.schema import TeamConfig
from counsel.core import clock
from counsel.core.errors import ConfigError
from counsel.core.log import log
from counsel.web.absent import Absent
from counsel.web.feed import Feed
from counsel.web.launchers import Launchers
from counsel.web.sessions import Session, Sessions

COOKIE = "counsel_session"
KEY_HEADER = "Counsel-Key"


class Site:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._version = self._team_file_version()
        self._team = load_team(paths)
        (folder := paths.state / "web").mkdir(0o700, parents=True, exist_ok=True)
        self.sessions = Sessions(folder / "sessions.json")
        self.sessions.keep_only(("", *self._team.owners))
        self.launchers = Launchers(paths)
        self.absent = Absent(paths)
        self.feed = Feed(self.launchers)

    @property
    def team(self) -> TeamConfig:
        """As the file is now, so that an owner who is removed is out at once."""
        if (version := self._team_file_version()) != self._version:
            self._version = version
            try:
                self._team = load_team(self._paths)
                self.sessions.keep_only(("", *self._team.owners))
            except ConfigError as error:
                log("config", f"The old config stays live. {error}", logging.WARNING)
        return self._team

    @property
    def zone(self) -> tzinfo | None:
        """None stands for the host's."""
        return ZoneInfo(self._team.timezone) if self._team.timezone else None

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(clock.now(), self.zone).date()

    def session_of(self, request: web.Request) -> Session | None:
        session = self.sessions.find(request.cookies.get(COOKIE, ""), request.headers.get(KEY_HEADER, ""))
        return session if session and session.person.id in ("", *self.team.owners) else None

    def _team_file_version(self) -> tuple[int, int] | None:
        try:
            facts = self._paths.team_file.stat()
        except OSError:
            return None
        return facts.st_mtime_ns, facts.st_size


SITE = web.AppKey("site", Site)
