"""The listener alone, with no agent running."""

import json
import socket
from contextlib import closing

import pytest

from counsel.events import listener as listener_module
from counsel.events.listener import Listener
from counsel.store import spool as spool_module
from counsel.store.spool import LARGEST_BODY, Spool
from counsel.testing import until
from counsel.testing.serving import LoopbackServer
from tests.features.triggers.events.senders import CI, SECRET, build, github_headers, http


@pytest.fixture
def alpha(team):
    agent = team.add("alpha", webhooks={"ci": CI})
    agent.set_secret("ci-hook", SECRET)
    return agent


@pytest.fixture
def server(team, alpha):
    with closing(LoopbackServer(Listener(team.paths).application())) as server:
        yield server


@pytest.fixture
def post(server):
    def send(payload, path="alpha/ci", secret=SECRET):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        url = f"http://127.0.0.1:{server.port}/hooks/{path}"
        return http("POST", url, body, github_headers(body, "d-1", secret=secret))[0]

    return send


def spooled(team):
    spool = Spool(team.paths.spool("alpha").hooks)
    return [spool.read(path) for path in spool.waiting()]


def test_a_delivery_is_on_disk_when_its_sender_is_told_yes(team, post):
    assert post(build("failure")) == 202
    [event] = spooled(team)
    assert (event.route, event.delivery, event.name) == ("ci", "d-1", "workflow_run")
    assert json.loads(event.body) == build("failure")


def test_what_is_refused_is_not_stored(team, post):
    assert post(build("failure"), secret="wrong") == 401
    assert [post({}, path) for path in ("alpha/cd", "beta/ci", "..%2Falpha/ci", "alpha")] == [404] * 4
    assert post(b"not json") == 400
    assert post(b" " * (LARGEST_BODY + 1)) == 413
    assert spooled(team) == []


def test_noise_uses_neither_the_rate_nor_the_room_of_wanted_events(team, post, monkeypatch):
    monkeypatch.setattr(listener_module, "PER_MINUTE", 3)
    monkeypatch.setattr(spool_module, "MOST_PER_ROUTE", 8)
    assert {post(build("success")) for _ in range(10)} == {202}
    assert [post(build("failure")) for _ in range(4)] == [202, 202, 202, 429]
    assert len(spooled(team)) == 2 + 3


def test_a_full_spool_tells_the_sender_to_try_again(post, monkeypatch):
    monkeypatch.setattr(spool_module, "MOST_PER_ROUTE", 1)
    assert [post(build("failure")) for _ in range(2)] == [202, 503]


def test_unfinished_bodies_share_a_limit_and_give_it_back(server, post, monkeypatch):
    monkeypatch.setattr(listener_module, "BYTES_ARRIVING", 1000)
    with socket.create_connection(("127.0.0.1", server.port)) as slow:
        slow.sendall(b"POST /hooks/alpha/ci HTTP/1.1\r\nHost: x\r\nContent-Length: 2000\r\n\r\n" + b" " * 900)
        until(lambda: post(build("failure"), secret="wrong") == 503)
    until(lambda: post(build("failure")) == 202)


def test_it_follows_the_config_and_keeps_the_last_good_one(team, alpha, post):
    assert post(build("failure"), "alpha/new") == 404
    alpha.configure(webhooks={"new": CI, "bare": CI | {"secret": "absent"}})
    assert [post(build("failure"), f"alpha/{route}") for route in ("new", "ci", "bare")] == [202, 404, 503]
    alpha.configure(no_such_key=1)
    assert post(build("failure"), "alpha/new") == 202


@pytest.mark.integration
def test_add_webhook_prints_the_secret_and_a_saved_payload_can_be_tried(team):
    team.add("alpha")
    flags = ("--kind", "github", "--when", "workflow_run.conclusion=failure", "--prompt", "Why: it failed?")
    added = team.ctl("add-webhook", "alpha", "ci", *flags)
    secret = (team.paths.credentials / "agents/alpha/ci-hook").read_text().strip()
    assert "http://127.0.0.1:8421/hooks/alpha/ci" in added.stdout and secret in added.stdout, added.stderr
    red, green = (
        team.ctl("try-webhook", "alpha", "ci", "-", stdin=json.dumps(build(result)))
        for result in ("failure", "success")
    )
    assert (red.returncode, green.returncode) == (0, 1)
    assert "`powers: report`" in red.stdout and "Why: it failed?" in red.stdout and "check: CI" in red.stdout
    assert green.stdout == "Filtered out: workflow_run.conclusion is success, and `when` wants failure.\n"
