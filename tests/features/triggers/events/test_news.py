"""Which agent a piece of news is for, and which results of checks are news."""

import pytest

from counsel.features.triggers.events.account import Account
from counsel.features.triggers.events.edits import is_changed_since
from counsel.features.triggers.events.news import Search
from counsel.forges.followers import Follower
from counsel.forges.signatures import signed

NAMES = ("engineer", "lead", "reviewer")
NOON, LATER = "2026-12-01T12:00:00Z", "2026-12-01T12:05:00Z"


def who(question):
    team = [Follower(name, "url", "github", name, True, "bots") for name in NAMES]
    accounts = [Account("bots", name, name, [mate for mate in team if mate.agent != name]) for name in NAMES]
    return [account.agent for account in accounts if question(account)]


def test_what_is_addressed_to_a_shared_account_is_for_one_agent():
    assigned = {"assignees": [{"login": "bots"}], "requested_reviewers": [{"login": "bots"}]}
    labelled = assigned | {"labels": [{"name": "Engineer"}]}
    pull = {"user": {"login": "bots"}, "body": signed("", "engineer"), "pull_request": {"url": ""}}
    assert who(lambda account: account.is_assigned(assigned)) == ["lead"]
    assert who(lambda account: account.is_assigned(labelled)) == ["engineer"]
    assert who(lambda account: account.is_asked_to_review(assigned)) == ["reviewer"]
    assert who(lambda account: account.is_mentioned("@Bots, look.", {})) == ["lead"]
    assert who(lambda account: account.is_mentioned("Over to @bots.", pull)) == ["engineer"]
    assert who(lambda account: account.is_mentioned("@bots reviewer: look", labelled)) == ["reviewer"]
    assert who(lambda account: account.is_mentioned("@bots-2 a@bots.org `@bots`\n> @bots", {})) == []


def test_a_signature_counts_only_from_the_agents_account():
    account = Account("bots", "engineer", "engineer")
    assert account.is_a_teammates({"user": {"login": "bots"}, "body": signed("Hi", "reviewer")})
    assert not account.is_a_teammates({"user": {"login": "eve"}, "body": signed("Hi", "reviewer")})


class GitHub:
    is_github, repository = True, "org/app"

    def __init__(self, runs=(), edit=None):
        self.runs, self.edit = runs, edit

    async def every(self, path, inside=None, **_query):
        side = {"ref": "fix", "sha": "abc", "repo": {"id": 1}}
        pull = {"number": 7, "html_url": "url", "user": {"login": "me"}, "head": side, "base": side}
        runs = [
            {"id": number, "name": name, "conclusion": result, "status": "queued", "completed_at": NOON}
            for number, (name, result) in enumerate(self.runs)
        ]
        return {"pulls": [pull], "commits/abc/check-runs": runs}.get(path, [])

    async def graphql(self, _query, **_variables):
        return {"repository": {"issueOrPullRequest": self.edit}}


@pytest.mark.parametrize(
    ("runs", "events"),
    [
        ([("tests", "cancelled"), ("lint", "success")], ["check failed"]),
        ([("tests", "cancelled"), ("tests", None)], []),
        ([("tests", "cancelled"), ("tests", "success"), ("docs", "skipped")], ["checks passed"]),
        ([("tests", "success"), ("lint", None)], []),
        ([], []),
    ],
)
async def test_each_failure_is_news_and_success_is_once_all_have_passed(runs, events):
    search = Search(GitHub(runs), "me", "me", lambda _: True, lambda _: False, lambda *_: None)
    found = [news.digest.text.splitlines()[0].removeprefix("event: ") async for news in search.news([])]
    assert found == events


@pytest.mark.parametrize(
    ("editor", "at", "renamed_by", "is_changed"),
    [
        (None, None, "ada", False),
        ("eve", "2026-12-01T11:00:00Z", "ada", False),
        ("eve", NOON, "ada", True),
        ("ada", LATER, "ada", False),
        (None, None, "eve", True),
    ],
)
async def test_only_a_strangers_edit_after_the_label_counts(editor, at, renamed_by, is_changed):
    async def trusts(login):
        return login == "ada"

    steps = [{"event": "labeled", "created_at": NOON}, {"event": "renamed", "actor": {"login": renamed_by}}]
    issue = {"number": 1, "user": {"login": "eve"}, "updated_at": LATER}
    forge = GitHub(edit={"lastEditedAt": at, "editor": editor and {"login": editor}})
    assert await is_changed_since(forge, issue, steps, steps[0], trusts) == is_changed
