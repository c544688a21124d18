"""Finds what is new for the agent in one repository: issues given to it, and word on its pull requests."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from counsel.core.digests import Digest, lines
from counsel.core.payloads import text_at
from counsel.core.types import Json
from counsel.forges.client import Forge, ForgeError

_FAILED = ("failure", "error", "timed_out", "startup_failure")
_NOT_A_REVIEW = ("PENDING", "REQUEST_REVIEW")

WORK_ON_IT = "This was given to you. Work on it, or delegate it, and say here what you do."
REVIEW_IT = "Review this pull request, comment on it there, and say here what you found."
ANSWER_IT = "This is about your pull request. Make the changes that are called for, or answer it."
FIX_IT = "A check of your pull request failed. Find out why, and push a fix."
WRAP_UP = "Your pull request is closed. Finish what depended on it."


@dataclass(frozen=True)
class News:
    id: str
    at: float
    by: str | None  # whose word it is; None for what only the repository's writers can cause
    digest: Digest
    payload: Json
    prompt: str


@dataclass(frozen=True)
class Search:
    forge: Forge
    me: str  # the login of the agent's account
    label: str
    has_thread: Callable[[str], bool]  # whether a thread of the agent works on this branch
    is_known: Callable[[str], bool]  # whether the news with this id has been taken
    link: Callable[[str, str], None]  # is told each branch of ours, with its pull request's address

    async def changed_since(self, cursor: float) -> list[Json]:
        """Return the issues and pull requests, newest first, so that a change during paging hides none."""
        since = f"{datetime.fromtimestamp(cursor, UTC):%Y-%m-%dT%H:%M:%SZ}"
        order = {"sort": "updated", "direction": "desc"} if self.forge.is_github else {}
        return await self.forge.every("issues", None, state="all", since=since, **order)

    async def news(self, changed: list[Json]) -> AsyncIterator[News]:
        pulls = {pull["number"]: pull for pull in await self.forge.every("pulls", state="open")}
        for issue in reversed(changed):
            if issue["state"] == "open":
                async for item in self._given(issue, pulls.get(issue["number"])):
                    yield item
            elif issue.get("pull_request") and (closing := await self._closing(issue)):
                yield closing
        for pull in filter(self._is_mine, pulls.values()):
            self.link(self._branch(pull), pull["html_url"])
            for source in (self._comments, self._reviews, self._failed_checks):
                async for item in source(pull):
                    yield item

    async def _given(self, issue: Json, pull: Json | None) -> AsyncIterator[News]:
        """The issue says what holds now, and its history says who made it so."""
        me = self.me.lower()
        holds = {
            "labelled": self.label.lower() in _names(issue.get("labels"), "name"),
            "assigned": me in _names(issue.get("assignees"), "login"),
            "review requested": me in _names((pull or {}).get("requested_reviewers"), "login"),
        }
        if not any(holds.values()):
            return
        history = "events" if self.forge.is_github else "timeline"
        steps = await self.forge.every(f"issues/{issue['number']}/{history}")
        for how, step in {self._how_given(step): step for step in steps}.items():
            if holds.get(how):
                by = text_at(step, "assigner.login", "review_requester.login", "actor.login", "user.login")
                what = f"{'pull request' if pull else 'issue'} {how}"
                fields = {"opened by": text_at(issue, "user.login"), "text": text_at(issue, "body")}
                yield News(
                    f"given:{step['id']}",
                    _time(step["created_at"]),
                    by,
                    self._digest(what, issue, by, fields, likeness="given"),
                    {"issue": issue, "change": step},
                    REVIEW_IT if how == "review requested" else WORK_ON_IT,
                )

    def _how_given(self, step: Json) -> str:
        """GitHub names a step by `event`. Gitea does by `type`, and has one type for adding and removing."""
        kind = step.get("event") or step.get("type")
        if kind == "labeled" or (kind == "label" and step.get("body") == "1"):
            return "labelled" * (text_at(step, "label.name").lower() == self.label.lower())
        is_me = text_at(step, "requested_reviewer.login", "assignee.login").lower() == self.me.lower()
        if not is_me or step.get("removed_assignee"):
            return ""
        if kind in ("review_requested", "review_request"):
            return "review requested"
        return "assigned" * (kind in ("assigned", "assignees"))

    async def _closing(self, issue: Json) -> News | None:
        news_id = f"closed:{issue['number']}:{issue['closed_at']}"
        if self.is_known(news_id):
            return None
        pull = await self.forge.one(f"pulls/{issue['number']}")
        if not self.has_thread(branch := self._branch(pull)):
            return None
        what = "pull request merged" if pull.get("merged") else "pull request closed"
        digest = self._digest(what, pull, text_at(pull, "merged_by.login"), {}, branch=branch)
        ending = replace(digest, ends_branch=True)
        return News(news_id, _time(issue["closed_at"]), None, ending, {"pull_request": pull}, WRAP_UP)

    async def _comments(self, pull: Json) -> AsyncIterator[News]:
        for comment in await self.forge.every(f"issues/{pull['number']}/comments"):
            if (by := text_at(comment, "user.login")) != self.me:
                fields = {"url": text_at(comment, "html_url"), "text": text_at(comment, "body")}
                digest = self._digest("comment", pull, by, fields, branch=self._branch(pull))
                payload = {"comment": comment, "pull_request": pull}
                yield News(
                    f"comment:{comment['id']}", _time(comment["created_at"]), by, digest, payload, ANSWER_IT
                )

    async def _reviews(self, pull: Json) -> AsyncIterator[News]:
        path = f"pulls/{pull['number']}/reviews"
        for review in await self.forge.every(path):
            by, news_id = text_at(review, "user.login"), f"review:{review['id']}"
            if by == self.me or review["state"] in _NOT_A_REVIEW or self.is_known(news_id):
                continue
            remarks = await self.forge.every(f"{path}/{review['id']}/comments")
            on_lines = (f"{text_at(remark, 'path')}: {text_at(remark, 'body')}" for remark in remarks)
            fields = {"result": review["state"], "text": "\n".join([text_at(review, "body"), *on_lines])}
            digest = self._digest("review", pull, by, fields, branch=self._branch(pull))
            payload = {"review": review, "comments": remarks, "pull_request": pull}
            yield News(news_id, _time(review["submitted_at"]), by, digest, payload, ANSWER_IT)

    async def _failed_checks(self, pull: Json) -> AsyncIterator[News]:
        """Only the latest result of each check on the latest commit counts."""
        sha = pull["head"]["sha"]
        checks = await self.forge.every(f"commits/{sha}/status", "statuses")
        if self.forge.is_github:
            try:
                checks += await self.forge.every(f"commits/{sha}/check-runs", "check_runs")
            except ForgeError as error:
                if error.wait or error.status != 403:  # not every kind of token may read check runs
                    raise
                checks += await self.forge.every("actions/runs", "workflow_runs", head_sha=sha)
        for check in checks:
            if (result := text_at(check, "conclusion", "state", "status")) in _FAILED:
                fields = {
                    "check": text_at(check, "name", "context"),
                    "result": result,
                    "commit": sha,
                    "url": text_at(check, "html_url", "target_url") or pull["html_url"],
                    "text": text_at(check, "output.summary", "output.title", "description"),
                }
                digest = self._digest("check failed", pull, "", fields, branch=self._branch(pull))
                at = _time(text_at(check, "completed_at", "updated_at"))
                payload = {"check": check, "pull_request": pull}
                yield News(f"check:{sha}:{check['id']}:{at:.0f}", at, None, digest, payload, FIX_IT)

    def _is_mine(self, pull: Json) -> bool:
        return text_at(pull, "user.login") == self.me or self.has_thread(self._branch(pull))

    def _branch(self, pull: Json) -> str:
        """A stranger's fork has no branch of ours. Gitea changes `ref` when the branch is deleted."""
        is_ours = text_at(pull, "head.repo.id") == text_at(pull, "base.repo.id")
        if not is_ours and text_at(pull, "user.login") != self.me:
            return ""
        return text_at(pull, "head.ref" if self.forge.is_github else "head.label")

    def _digest(
        self, what: str, issue: Json, by: str, more: dict[str, str], *, branch: str = "", likeness: str = ""
    ) -> Digest:
        fields = {
            "event": what,
            "repository": self.forge.repository,
            "number": str(issue["number"]),
            "title": text_at(issue, "title"),
            "by": by,
            "branch": branch,
            "url": text_at(issue, "html_url"),
        }
        likeness = f"{likeness or what} {issue['number']}"
        return Digest(lines(fields | more), likeness, branch, repository=self.forge.repository)


def _names(items: list[Json] | None, field: str) -> set[str]:
    return {text_at(item, field).lower() for item in items or ()}


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
