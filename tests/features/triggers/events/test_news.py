"""Which agent a piece of news is for, and which results of checks are news."""

import pytest

from counsel.features.triggers.events.account import Account
from counsel.features.triggers.events.edits import is_changed_since
from counsel.features.triggers.events.news import CHANGED_SINCE, HEED_IT, SAID_EARLIER, WORK_ON_IT, Search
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

    def __init__(self, runs=(), edit=None, steps=(), comments=()):
        self.runs, self.edit = runs, edit
        self.of_issue = {"issues/1/events": list(steps), "issues/1/comments": list(comments)}

    async def every(self, path, inside=None, **_query):
        side = {"ref": "fix", "sha": "abc", "repo": {"id": 1}}
        pull = {"number": 7, "html_url": "url", "user": {"login": "me"}, "head": side, "base": side}
        runs = [
            {"id": number, "name": name, "conclusion": result, "status": "queued", "completed_at": NOON}
            for number, (name, result) in enumerate(self.runs)
        ]
        return {"pulls": [pull], "commits/abc/check-runs": runs, **self.of_issue}.get(path, [])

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


def labelling(step_id, label, by, at):
    return {
        "id": step_id,
        "event": "labeled",
        "label": {"name": label},
        "actor": {"login": by},
        "created_at": at,
    }


async def engineers_news(forge):
    async def trusts(login):
        return login in ("ada", "bots")

    lead = Follower("lead", "url", "github", "lead", True, "bots")
    issue = {"number": 1, "state": "open", "user": {"login": "eve"}, "labels": [{"name": "engineer"}]}
    callbacks = lambda _: False, lambda _: False, lambda *_: None
    search = Search(forge, "bots", "engineer", *callbacks, "engineer", [lead], trusts)
    return [news async for news in search.news([issue | {"comments": 1}])]


@pytest.mark.parametrize(
    ("edited_at", "prompt"), [("2026-12-01T11:00:00Z", WORK_ON_IT), ("2026-12-01T12:02:00Z", CHANGED_SINCE)]
)
async def test_an_agent_passes_on_only_the_text_that_a_person_handed_over(edited_at, prompt):
    steps = [labelling(1, "lead", "ada", NOON), labelling(2, "engineer", "bots", LATER)]
    forge = GitHub(edit={"lastEditedAt": edited_at, "editor": {"login": "eve"}}, steps=steps)
    assert [news.prompt for news in await engineers_news(forge)] == [prompt]


async def test_no_handover_or_comment_is_folded_into_another_and_earlier_comments_are_background():
    times = ("2026-12-01T11:00:00Z", LATER, LATER)
    comments = [
        {"id": n, "body": "Stop", "user": {"login": "ada"}, "created_at": at} for n, at in enumerate(times)
    ]
    unedited, steps = {"lastEditedAt": None}, [labelling(1, "engineer", "ada", NOON)]
    found = await engineers_news(GitHub(edit=unedited, steps=steps, comments=comments))
    assert [news.prompt for news in found] == [WORK_ON_IT, SAID_EARLIER, HEED_IT, HEED_IT]
    found += await engineers_news(
        GitHub(edit=unedited, steps=[*steps, labelling(2, "engineer", "ada", LATER)])
    )
    assert len({news.digest.likeness for news in found}) == 5
