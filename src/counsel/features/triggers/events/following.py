"""Polls the repositories under `follow`, so that no port need be open."""

import asyncio
import logging
import time
from dataclasses import asdict, dataclass

from counsel.config.keys.events import Followed
from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.features.triggers.events.arrivals import Arrivals, RouteFull
from counsel.features.triggers.events.handovers import Handovers
from counsel.features.triggers.events.news import Search
from counsel.features.triggers.events.records import Arrival, Records
from counsel.forges.client import Forge, ForgeError
from counsel.forges.followers import SECTION, Follower, following_teammates
from counsel.proxy.upstream import Upstream
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.timers import wait_for_event
from counsel.shell.environment import configured_environment
from counsel.store.branches import Branches

_FIRST_LOOK_BACK = 3600.0
_OVERLAP = 60.0  # a forge may show a change a little after the time that it gives it
_HORIZON = 14 * DAY  # less than records are kept, so that nothing old comes back as new
_LONGEST_WAIT = 3600.0
_UNHEALTHY_AFTER = 3  # polls that failed in a row


@dataclass
class _Poll:
    followed: Followed
    token: str
    forge: Forge
    login: str = ""
    due: float = 0.0
    failures: int = 0


class Following:
    def __init__(self, runtime: Runtime, records: Records, arrivals: Arrivals) -> None:
        self._runtime = runtime
        self._records = records
        self._arrivals = arrivals
        self._branches = Branches(runtime.db)
        self._polls: dict[str, _Poll] = {}
        self.reloaded = asyncio.Event()
        self.problems: dict[str, str] = {}  # by route

    async def run(self) -> None:
        while True:
            self.reloaded.clear()
            self._follow_the_config()
            for route, poll in self._polls.items():
                if poll.due <= time.monotonic() and not self.reloaded.is_set():
                    poll.due = await self._try(route, poll) + time.monotonic()
            due = min((poll.due for poll in self._polls.values()), default=None)
            await wait_for_event(self.reloaded, None if due is None else due - time.monotonic())

    def health(self) -> str | None:
        failing = (route for route, poll in self._polls.items() if poll.failures >= _UNHEALTHY_AFTER)
        return "; ".join(f"{route} fails: {self.problems[route]}" for route in failing) or None

    def _follow_the_config(self) -> None:
        config, polls = self._runtime.config, {}
        for name, followed in config.agent.follow.items():
            route, token = f"follow:{name}", config.secrets.get(followed.secret, "")
            old = self._polls.get(route)
            is_same = old is not None and (old.followed, old.token) == (followed, token)
            forge = Forge(followed, token, Upstream(configured_environment(config)))
            polls[route] = old if old and is_same else _Poll(followed, token, forge)
        self._polls = polls
        self._publish()

    async def _try(self, route: str, poll: _Poll) -> float:
        """Return how long to wait before the next poll."""
        try:
            async with poll.forge:
                await self._look(route, poll)
        except (ForgeError, RouteFull, LookupError, TypeError, ValueError, AttributeError) as error:
            is_explained = isinstance(error, ForgeError | RouteFull)
            problem = (
                str(error) if is_explained else f"An answer was not understood ({error!r}). Check `kind`."
            )
            if self.problems.get(route) != problem:
                log("follow", f"{route}: {problem}", logging.WARNING, route=route)
            self.problems[route] = self._runtime.redactor.mask(problem)
            poll.failures += 1
            asked = error.wait if isinstance(error, ForgeError) else 0
            return min(_LONGEST_WAIT, max(asked, poll.followed.every * min(poll.failures, 5)))
        self.problems.pop(route, None)
        poll.failures = 0
        return poll.followed.every

    def _publish(self) -> None:
        """Teammates learn from this which repositories to guard, and whether they share an account."""
        runtime, name = self._runtime, self._runtime.config.name
        earlier = {
            entry["url"]: entry["login"] for entry in Board(runtime.config.paths).card(name).get(SECTION, ())
        }
        entries = [
            asdict(Follower.of(name, poll.followed, poll.login or earlier.get(poll.followed.url, "")))
            for poll in self._polls.values()
        ]
        if entries or earlier:
            Board(runtime.config.paths).publish(name, SECTION, entries)

    async def _look(self, route: str, poll: _Poll) -> None:
        """The cursor moves only after all is stored, so a crash repeats a poll and loses nothing."""
        runtime, forge, followed = self._runtime, poll.forge, poll.followed
        branches, stored_as = self._branches, f"follow:{followed.url}:{route}"

        def link(name: str, pull_request: str) -> None:
            if branch := branches.find(name, forge.repository):
                branches.link(branch, pull_request)

        poll.login = await forge.login()
        self._publish()
        began = forge.time
        if (place := runtime.db.get(stored_as)) is None:
            place = {"start": began - _FIRST_LOOK_BACK, "cursor": began - _FIRST_LOOK_BACK}
            runtime.db.put(stored_as, place)
        handovers, writers = Handovers(runtime.db, followed.url), _Writers(forge, followed)
        teammates = following_teammates(runtime.config, Board(runtime.config.paths).cards())
        search = Search(
            forge,
            poll.login,
            followed.label or runtime.config.name,
            has_thread=lambda branch: branches.find(branch, forge.repository) is not None,
            is_known=lambda news_id: self._records.has(route, f"{forge.repository}:{news_id}"),
            link=link,
            agent=runtime.config.name,
            teammates=[teammate for teammate in teammates if teammate.follows(followed.url)],
            trusts=writers.include,
            handed=handovers.by_issue,
            oldest=max(place["start"], min(place["cursor"], began - _HORIZON)),
        )
        changed = await search.changed_since(place["cursor"])
        async for news in search.news(changed):
            if news.at >= search.oldest and not search.is_known(news.id):
                refusal = None if news.by is None else await writers.refusal(news.by)
                if route.removeprefix("follow:") not in runtime.config.agent.follow:
                    return  # a reload has removed it meanwhile
                delivery = f"{forge.repository}:{news.id}"
                arrival = Arrival(
                    route, delivery, news.digest, news.payload, clock.now(), passed_over=refusal
                )
                with runtime.db.transaction():
                    self._arrivals.take(arrival, news.prompt)
                    if not refusal:
                        handovers.note(news)
        if changed:  # otherwise the same address is asked again, which a conditional request needs
            runtime.db.put(stored_as, place | {"cursor": max(place["cursor"], began - _OVERLAP)})
        await handovers.answer(forge, poll.login, runtime.config.name)


class _Writers:
    """Whose word counts. It asks the forge once about each account, and lasts for one poll."""

    def __init__(self, forge: Forge, followed: Followed) -> None:
        self._forge = forge
        self._may_write: dict[str, bool | None] = {user.lower().lstrip("@"): True for user in followed.users}

    async def include(self, login: str) -> bool:
        return await self.refusal(login) is None

    async def refusal(self, login: str) -> str | None:
        if (key := login.lower()) not in self._may_write:
            self._may_write[key] = await self._forge.may_write(login) if login else False
        if self._may_write[key] is None:
            return f"the token may not see whether {login} has write access. List them under `users`"
        if not self._may_write[key]:
            return f"{login or 'a deleted account'} has no write access, and is not under `users`"
        return None
