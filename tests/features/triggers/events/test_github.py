"""Following a repository on a stand-in for GitHub, whose fields are those of GitHub's OpenAPI description."""

import hashlib
import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from aiohttp import web

from counsel.config.keys.events import Followed
from counsel.forges.client import Forge, ForgeError
from counsel.proxy.upstream import Upstream
from counsel.testing import say, until
from counsel.testing.serving import LoopbackServer

TOKEN = "a-token-for-the-stand-in"


class GitHub:
    """It has pages, ETags that cover only a page's body, and a rate limit that can be switched on."""

    def __init__(self):
        self.answers, self.statuses, self.is_limited = {}, Counter(), False
        self.limit_headers = {"Retry-After": "1"}
        app = web.Application()
        app.router.add_get("/api/v3/{path:.*}", self._answer)
        self.server = LoopbackServer(app)

    async def _answer(self, request):
        response = self._respond(request)
        self.statuses[response.status] += 1
        return response

    def _respond(self, request):
        if request.headers.get("Authorization") != f"token {TOKEN}":
            return web.Response(status=401)
        if self.is_limited:
            message = {"message": "You have exceeded a secondary rate limit."}
            return web.json_response(message, status=403, headers=self.limit_headers)
        answer, headers = self.answers[request.match_info["path"].removeprefix("repos/org/app/")], {}
        if isinstance(answer, list):
            page, size = int(request.query["page"]), int(request.query["per_page"])
            if answer[size * page :]:
                headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
            answer = answer[size * (page - 1) : size * page]
        body = json.dumps(answer)
        headers["ETag"] = f'W/"{hashlib.sha256(body.encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304)
        return web.Response(text=body, headers=headers, content_type="application/json")


@pytest.fixture
def github():
    stand_in = GitHub()
    yield stand_in
    stand_in.server.close()


@pytest.fixture
def forge(github):
    followed = Followed(url=f"http://127.0.0.1:{github.server.port}/org/app", kind="github", secret="gh")
    return Forge(followed, TOKEN, Upstream({}))


async def test_what_follows_a_full_page_is_found_though_that_page_has_not_changed(github, forge):
    for count in (50, 51):
        github.answers["issues/5/comments"] = [{"id": number} for number in range(count)]
        async with forge:
            assert len(await forge.every("issues/5/comments")) == count


async def test_a_rate_limit_with_no_headers_is_waited_out_and_not_taken_for_a_lack_of_access(github, forge):
    github.is_limited, github.limit_headers = True, {}
    with pytest.raises(ForgeError, match="rate limit") as raised:
        async with forge:
            await forge.may_write("ada")
    assert raised.value.wait == 60


def issue(number, **more):
    return {
        "number": number,
        "title": f"Number {number}",
        "state": "open",
        "html_url": "https://example.org",
    } | more


@pytest.mark.integration
def test_it_pages_asks_conditionally_waits_out_a_rate_limit_and_takes_each_thing_once(team, github):
    now, old = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "2020-01-01T00:00:00Z"
    ada, eve, me = ({"login": login} for login in ("ada", "eve", "alpha-bot"))
    label, ours = {"name": "alpha"}, {"repo": {"id": 7}}
    labelled = {"event": "labeled", "label": label, "created_at": now}
    run = {"status": "completed", "completed_at": now, "output": {"summary": "2 tests fail"}}
    github.answers = {
        "user": me,
        "collaborators/ada/permission": {"permission": "write"},
        "collaborators/eve/permission": {"permission": "read"},
        "issues": [issue(1), issue(2, labels=[label]), issue(3, labels=[label]), issue(4, labels=[label])],
        "issues/2/events": [labelled | {"id": 20, "actor": eve}],
        "issues/3/events": [labelled | {"id": 30, "actor": ada, "created_at": old}],
        "issues/4/events": [{"id": 40, "event": "renamed"}] * 50 + [labelled | {"id": 41, "actor": ada}],
        "pulls": [issue(5, user=me, head=ours | {"ref": "fix", "sha": "abc"}, base=ours)],
        "issues/5/comments": [],
        "pulls/5/reviews": [
            {"id": 50, "user": ada, "state": "CHANGES_REQUESTED", "body": "", "submitted_at": now},
            {"id": 51, "user": ada, "state": "PENDING", "body": "Not sent yet."},
        ],
        "pulls/5/reviews/50/comments": [{"path": "app.py", "body": "Rename this."}],
        "commits/abc/status": {"state": "pending", "statuses": []},
        "commits/abc/check-runs": {
            "check_runs": [
                run | {"id": 60, "name": "lint", "conclusion": "success"},
                run | {"id": 61, "name": "test", "conclusion": "failure"},
            ]
        },
    }
    url = f"http://127.0.0.1:{github.server.port}/org/app"
    alpha = team.add("alpha", follow={"app": {"url": url, "kind": "github", "secret": "gh", "every": "1s"}})
    alpha.set_secret("gh", TOKEN)
    alpha.model.default = say("Seen.")
    github.is_limited = True
    alpha.start()
    until(lambda: "rate limit" in str(alpha.control("event_routes")))
    github.is_limited = False
    for text in ("title: Number 4", "app.py: Rename this.", "check: test"):
        alpha.model.wait_for(text)
    alpha.wait_idle()
    alpha.restart()
    github.statuses.clear()
    until(lambda: github.statuses[304] > 20)
    [route] = alpha.control("event_routes")
    assert (route["received"], route["filtered"], route["wakes"], route["problem"]) == (4, 1, 3, None)
    assert "eve has no write access" in alpha.control("event", name="org/app:given:20")["result"]
