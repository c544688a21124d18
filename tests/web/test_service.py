"""The real dashboard over plain HTTP: who gets in, and what a wrong request gets."""

import os
import signal
import socket

import pytest

from counsel.testing import until, use
from tests.web.visitor import Visitor

PAGES = (
    "/",
    "/needs",
    "/tasks",
    "/spend",
    "/goals",
    "/people",
    "/record",
    "/memory",
    "/automation",
    "/agents/alpha",
    "/agents/alpha/turns/1",
)


def test_only_a_signed_in_owner_on_its_own_origin_can_read_or_act(team, discord, dashboard, alpha):
    stranger = Visitor(dashboard.url)
    assert {stranger.get(path).status for path in (*PAGES, "/events", "/metrics")} == {401}
    assert stranger.post("/agents/alpha/pause").status == 403
    assert (
        "Only an owner"
        in discord.command(alpha.channel, "alpha", "dashboard", by=discord.add_person("eve")).text
    )

    link = discord.command(alpha.channel, "alpha", "dashboard").text.partition(">")[0][1:]
    preview = stranger.get("/login")
    assert "default-src 'none'" in preview.headers["Content-Security-Policy"]
    owner = Visitor(link)
    assert "has been used" in stranger.post("/sign-in", {"token": link.partition("#")[2]}).text
    assert stranger.post("/sign-in", {"token": "x" * 2000}).status == 413
    assert owner.get("/").status == 200
    for path in (*PAGES, "/events", "/agents/alpha/files/1"):  # another port of this host gets the cookie too
        assert owner.get(path, **{"Counsel-Key": ""}).status == 401
        assert "alpha" not in owner.get(path, Accept="text/html", **{"Counsel-Key": ""}).text
    assert owner.get("/", Host="counsel.example").status == 403
    for headers in ({"Origin": ""}, {"Origin": "http://127.0.0.1:3000"}, {"Counsel-Key": ""}, {"Cookie": ""}):
        assert owner.post("/agents/alpha/pause", **headers).status == 403, headers
    assert owner.get("/agents/alpha/pause").status == 405
    assert not alpha.status()["paused"]

    assert "Paused alpha" in owner.act("alpha", "pause")["said"]
    assert alpha.status()["paused"]
    assert f"owner ({discord.owner}): pause on alpha" in dashboard.log
    assert "owner used the dashboard: pause" in alpha.log

    team.configure(owners=[discord.add_person("heir")])
    assert owner.get("/").status == 401
    team.configure(owners=[discord.owner])
    assert owner.get("/").status == 401


def test_bad_input_gets_a_clear_answer_and_changes_nothing(team, dashboard):
    team.add("alpha", budget={"daily_usd": 5}).start()
    alpha, owner = team.agents["alpha"], Visitor(dashboard.link())
    key = alpha.control("budgets")[0]["key"]
    for action, fields, expected in [
        ("call", {"tool": "reply"}, "does not know this action"),
        ("pause", {"by": "somebody else"}, "does not know this action"),
        ("write", {"text": " \n"}, "is empty"),
        ("write", {"text": "x" * 200_001}, "at most 200,000"),
        ("answer", {"id": "gone", "choice": "allow", "part": "²"}, "answered or withdrawn"),
        ("raise_cap", {"key": key, "limit": "ten"}, "in dollars"),
        *(("raise_cap", {"key": key, "limit": text}, "higher amount") for text in ("-1", "5")),
        *(("raise_cap", {"key": key, "limit": text}, "at most $") for text in ("nan", "inf", "1e308")),
        *((name, {"id": "²"}, "names no turn") for name in ("stop_turn", "undo_turn")),
        ("stop_turn", {"id": "7"}, "has ended already"),
        ("extend_task", {"id": "gone", "more": "1d"}, "no longer has that task"),
        ("cancel_goal", {"id": "gone"}, "no longer has that goal"),
        ("drop", {"key": "gone"}, "No entry"),
        ("undo", {"id": "--all"}, "No change has the id"),
    ]:
        assert expected in owner.act("alpha", action, **fields)["error"], action
    assert owner.post("/agents/alpha/write", {"text": "x" * 2**20}).status == 413
    assert owner.post("/agents/nobody/pause").status == 404
    assert {owner.get(path).status for path in ("/agents/nobody", "/agents/alpha/turns/9")} == {404}
    for query in ("q=%22", "q=a+AND+(", "q=%00", "q=%ff", "q=*", "before=-1", f"before={'9' * 40}", "days=0"):
        query += "&page=99999999&queue=x&conversations=99999999&conversation=%00&day=9999-99&person=%ff"
        for path in ("/agents/alpha", "/memory", "/spend", "/record"):
            answer = owner.get(f"{path}?{query}")
            assert (answer.status, "Internal error" in answer.text) == (200, False), (path, query)
    assert "at most 200 characters" in owner.get(f"/agents/alpha?q={'x' * 201}").text
    assert (alpha.status()["queue"], alpha.control("budgets")[0]["limit"]) == (0, 5)


@pytest.mark.integration
def test_an_agent_that_hangs_or_is_down_is_shown_so_and_the_rest_works(team, dashboard, alpha):
    beta, owner = team.add("beta").start(), Visitor(dashboard.link())
    os.kill(alpha.pid, signal.SIGSTOP)
    try:
        assert "alpha does not answer" in owner.get("/").text
        assert "Paused beta" in owner.act("beta", "pause")["said"]
    finally:
        os.kill(alpha.pid, signal.SIGCONT)
    until(lambda: "does not answer" not in owner.get("/").text)
    alpha.kill()
    assert {owner.get(path).status for path in PAGES} == {200}
    assert "alpha is not running" in owner.act("alpha", "pause")["error"]
    beta.kill()
    assert {owner.get(path).status for path in PAGES} == {200}


@pytest.mark.integration
def test_the_command_prints_links_lists_sessions_and_revokes_them(team, dashboard):
    assert dashboard.url
    owner, unused = Visitor(team.ctl("web", "--link").stdout.strip()), dashboard.link()
    assert "There are no agents yet" in owner.get("/").text
    assert len(team.ctl("web", "--sessions").stdout.splitlines()) == 2
    assert "Sessions ended: 1" in team.ctl("web", "--revoke").stdout
    assert owner.get("/").status == 401
    assert "has been used" in owner.post("/sign-in", {"token": unused.partition("#")[2]}).text


@pytest.mark.integration
def test_a_port_in_use_and_a_dashboard_that_is_off_each_name_the_next_step(team, discord, alpha):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        team.configure(web={"listen": taken.getsockname()[1]})
        assert "Address already in use. Stop what listens" in team.ctl("web").stderr
    assert "Start it with: counselctl web" in team.ctl("web", "--link").stderr
    assert "is not running" in discord.command(alpha.channel, "alpha", "dashboard").text


@pytest.mark.parametrize("platform_name", ["slack"])
def test_a_team_on_slack_reads_of_slack_and_is_linked_to_it(team, dashboard):
    alpha = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}).start()
    alpha.model.will(use("Bash", command="touch x"))
    alpha.hear("Make it.")
    (link,) = until(lambda: [found["link"] for found in alpha.status()["approvals"] if found["link"]])
    owner = Visitor(dashboard.link())
    assert (
        f'{link.replace("&", "&amp;")}" rel="noreferrer" target="_blank">Slack<' in owner.get("/needs").text
    )
    assert not [path for path in (*PAGES, "/login") if "discord" in owner.get(path).text.lower()]
