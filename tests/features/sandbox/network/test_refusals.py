"""What the model and the owners see of the network. Every server is the test's own, on loopback."""

import json
import os
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

import counsel
from counsel.shell import client
from counsel.testing import Gate, say, until, use
from tests.proxy.servers import Site

pytestmark = pytest.mark.integration


@pytest.fixture
def site():
    with closing(Site("127.0.0.2")) as site:
        yield site


def run(agent, tool, **arguments):
    """What the model gets back."""
    agent.model.will(use(tool, **arguments), say("Done."))
    first = agent.model.count
    agent.hear("Use a tool.")
    until(lambda: agent.model.count > first + 1)
    agent.wait_idle()
    return agent.model.requests[first + 1].new_text


def fetch(agent, site, times=1):
    return run(agent, "Bash", command=f"curl -sS --proxytunnel {site.url}; " * times)


def test_repeats_fold_into_one_card_and_each_answer_holds_for_as_long_as_it_says(team, discord, site):
    listed = discord.add_person("listed")
    alpha = team.add("alpha", network={"mode": "listed"}, allow={"users": [listed]}).start()
    assert f"Counsel refused {site.address}, because it is this host" in fetch(alpha, site, 3)
    card = discord.wait_for("tried 3 times")
    assert list(card.buttons) == ["Allow once", "Always", "Deny"] and len(alpha.notices()) == 1
    assert "Only an owner" in discord.click(card, "Always", by=listed).text

    discord.click(card, "Allow once").acknowledged()
    alpha.model.wait_for(f"An owner has allowed connections to {site.address}")
    alpha.wait_idle()
    assert "hello" in fetch(alpha, site)

    team.advance(16 * 60)
    assert "hello" not in fetch(alpha, site)
    discord.click(discord.wait_for("tried 4 times"), "Deny").acknowledged()
    assert "An owner has denied it" in fetch(alpha, site) and len(alpha.notices()) == 2

    assert team.ctl("network", "alpha", "--always", "127.0.0.2").stdout == f"Always: {site.address}\n"
    team.advance(24 * 3600)
    assert "hello" in fetch(alpha.restart(), site)
    assert f"{site.address}: always" in team.ctl("audit").stdout
    row = team.ctl("network", "alpha").stdout.splitlines()[2].split()
    assert (row[:3], row[-1], len(site.requests)) == ([site.address, "2", "5"], "always", 2)


def test_work_that_an_allowed_host_continues_is_that_of_who_first_needed_it(team, discord, site):
    ann = discord.add_person("ann")
    alpha = team.add("alpha", network={"mode": "listed"}, allow={"users": [ann]}).start()
    alpha.model.will(use("Bash", command=f"curl -sS --proxytunnel {site.url}"), say("Refused."))
    alpha.hear("Fetch it.", by=ann)
    discord.wait_for("Refused.")
    alpha.wait_idle()
    fetch(alpha, site)
    discord.click(discord.wait_for("tried 2 times"), "Allow once").acknowledged()
    alpha.model.wait_for("An owner has allowed connections")
    assert re.search(rf"ann \({ann}\) +asked by approval", team.ctl("audit").stdout)


def test_many_hosts_bring_only_a_few_cards(team):
    alpha = team.add("alpha", network={"mode": "listed"}).start()
    said = run(alpha, "Bash", command="for i in $(seq 20); do curl -s http://host$i.invalid; done")
    assert "refused host20.invalid:80, because it is not in `network.allow`" in said
    assert (len(alpha.notices()), len(alpha.control("network")["hosts"])) == (5, 20)


def test_a_tighter_mode_ends_the_running_shell_and_its_turn_continues_under_it(team, discord, site):
    alpha = team.add("alpha", network={"mode": "open"}).start()
    alpha.model.will(gate := Gate(), use("Bash", command=f"curl -s {site.url}"), say("Finished."))
    alpha.hear("work")
    gate.wait()
    alpha.configure(network={"mode": "public"})
    alpha.reload()
    discord.wait_for("Finished.")
    assert site.requests == []


def in_the_hosts_network():
    start = client._start_as_child
    client._start_as_child = lambda config, isolated: start(config, isolated=False)


def test_an_agent_whose_shell_gets_no_network_of_its_own_does_not_start(team):
    team.prepare = in_the_hosts_network
    alpha = team.add("alpha", network={"mode": "public"}).launch()
    assert alpha.wait_exit() == os.EX_CONFIG
    assert "`network.mode: public` cannot be enforced" in alpha.log


def test_web_fetch_and_an_mcp_server_work_and_the_shell_never_has_the_token(team):
    def answer(handler, body):
        if "id" not in (message := json.loads(body or "{}")):
            return handler.send(202 if body else 200, b"" if body else b"A page.", Content_Type="text/plain")
        info = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": []}
        result = info | {"serverInfo": {"name": "own", "version": "1"}}
        whole = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()
        return handler.send(200, whole, Content_Type="application/json")

    with closing(Site("127.0.0.2", certified_for=["127.0.0.2"], answer=answer)) as site:
        alpha = team.add(
            "alpha",
            network={"mode": "listed", "credentials": [{"host": site.address, "secret": "own-token"}]},
            mcp_servers={
                "own": {"url": f"{site.url}/mcp", "headers": {"Authorization": "Bearer ${OWN_TOKEN}"}}
            },
            env={"SSL_CERT_FILE": str(team.write("hooks/authority.pem", site.authority))},
        )
        alpha.set_secret("own-token", "the-real-token")
        run(alpha.start(), "WebFetch", url=f"{site.url}/page", prompt="Read it")
        until(lambda: alpha.status()["mcp_servers"]["own"]["status"] == "connected")
        sent = {path: headers["authorization"] for path, headers in site.requests}
        assert (sent["/mcp"], sent["/page"]) == ("Bearer the-real-token", None)
        assert "the-real-token" not in next(alpha.dirs.session.rglob("mcp.json")).read_text()


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        (sys.executable, "-m pip download --isolated --retries 0 --trusted-host 127.0.0.2 -i {url} app"),
        ("npm", "view --no-update-notifier --registry {url} app"),
    ],
    ids=["pip", "npm"],
)
def test_everyday_programs_find_the_proxy_by_themselves(team, site, program, arguments):
    if not (path := shutil.which(program)):
        pytest.skip(f"needs {program}")
    network = {"mode": "listed", "allow": ["127.0.0.2"]}  # with no port, it is not forwarded
    source = Path(counsel.__file__).parents[2]  # this pip lists every folder on its path
    team.add("alpha", network=network, sandbox={"read": [str(source)]})
    said = team.ctl("shell", "alpha", "--", "sh", "-c", f"{path} {arguments.format(url=site.url)}")
    assert site.requests, said.stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_chromium_finds_the_proxy_by_itself_and_shows_why_it_is_refused(team):
    team.add("alpha", network={"mode": "listed"})
    browse = "TMPDIR=. chromium --headless --no-sandbox --disable-dev-shm-usage --dump-dom http://app.invalid"
    assert "proxy refused app.invalid:80" in team.ctl("shell", "alpha", "--", "sh", "-c", browse).stdout
