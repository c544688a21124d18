"""Polls the repositories under `follow`, so that no port need be open."""

import asyncio
import logging
import time
from dataclasses import dataclass

from counsel.config.keys.events import Followed
from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.features.triggers.events.arrivals import Arrivals, RouteFull
from counsel.forges.client import Forge, ForgeError
from counsel.features.triggers.events.news import News, Search
from counsel.features.triggers.events.records import Arrival, Records
from counsel.proxy.upstream import Upstream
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

    async def _look(self, route: str, poll: _Poll) -> None:
        """The cursor moves only after all is stored, so a crash repeats a poll and loses nothing."""
        runtime, forge, followed = self._runtime, poll.forge, poll.followed
        branches, stored_as = self._branches, f"follow:{followed.url}:{route}"

        def link(name: str, pull_request: str) -> None:
            if branch := branches.find(name, forge.repository):
                branches.link(branch, pull_request)

        search = Search(
            forge,
            await forge.login(),
            followed.label or runtime.config.name,
            has_thread=lambda branch: branches.find(branch, forge.repository) is not None,
            is_known=lambda news_id: self._records.has(route, f"{forge.repository}:{news_id}"),
            link=link,
        )
        began = forge.time
        if (place := runtime.db.get(stored_as)) is None:
            place = {"start": began - _FIRST_LOOK_BACK, "cursor": began - _FIRST_LOOK_BACK}
            runtime.db.put(stored_as, place)
        oldest = max(place["start"], min(place["cursor"], began - _HORIZON))
        changed = await search.changed_since(place["cursor"])
        async for news in search.news(changed):
            if news.at >= oldest and not search.is_known(news.id):
                refusal = await _refusal(forge, followed, news)
                if route.removeprefix("follow:") not in runtime.config.agent.follow:
                    return  # a reload has removed it meanwhile
                delivery = f"{forge.repository}:{news.id}"
                arrival = Arrival(
                    route, delivery, news.digest, news.payload, clock.now(), passed_over=refusal
                )
                self._arrivals.take(arrival, news.prompt)
        if changed:  # otherwise the same address is asked again, which a conditional request needs
            runtime.db.put(stored_as, place | {"cursor": max(place["cursor"], began - _OVERLAP)})


async def _refusal(forge: Forge, followed: Followed, news: News) -> str | None:
    if news.by is None or news.by.lower() in (user.lower().lstrip("@") for user in followed.users):
        return None
    may_write = await forge.may_write(news.by) if news.by else False
    if may_write is None:
        return (
            f"the token may not see whether {news.by} has write access. "
            "List them under `users`, or make the agent's account an admin of the repository"
        )
    return (
        None
        if may_write
        else f"{news.by or 'a deleted account'} has no write access, and is not under `users`"
    )
