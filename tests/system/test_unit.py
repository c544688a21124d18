"""The shipped unit, from the .deb, under real systemd. The tests share a machine, and leave it working."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from counsel.testing import until
from counsel.testing.team import DUMMY_KEY

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

STATE = "/var/lib/counsel"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("unit") as site:
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return site.add("alpha")


@pytest.fixture(scope="module")
def beta(site):
    return site.add("beta")


@pytest.fixture(autouse=True)
def no_traceback(site):
    cursor = site.run("journalctl --show-cursor -n0").rpartition("cursor: ")[2]
    yield
    print(log := site.run(f"journalctl --all --after-cursor='{cursor}'"))
    assert "Traceback" not in log


def test_a_start_returns_once_discord_is_connected_and_the_owner_is_answered(site, alpha):
    alpha.systemctl("stop")
    alpha.systemctl("start")
    assert alpha.status()["discord"]["connected"]
    assert alpha.ask("hello").text == "echo: hello"
    assert "mcp__counsel__reply" in json.dumps(alpha.model.requests[-1].body["messages"])
    assert alpha.model.requests[-1].headers["x-api-key"] == DUMMY_KEY
    assert site.run("ps -o user:20= -C claude").split() == ["counsel-alpha"]
    until(lambda: alpha.show("StatusText") == "idle")
    assert "alpha" in site.run("counselctl status; counselctl check")


def test_the_journal_shows_the_turn_with_fields_and_no_secret_or_text(site, alpha):
    alpha.ask("a private remark")
    assert re.search(r"counsel-alpha\[\d+\]: Turn \d+ ", alpha.journal())
    turn = json.loads(site.run("journalctl COUNSEL_EVENT=turn COUNSEL_AGENT=alpha -n1 -o json"))
    assert (turn["PRIORITY"], turn["_SYSTEMD_UNIT"]) == ("6", "counsel@alpha.service")
    assert turn["COUNSEL_TURN"].isdigit()
    everything = site.run("journalctl --all -o verbose")
    assert [text for text in (alpha.bot.token, DUMMY_KEY, "a private remark") if text in everything] == []


def test_a_reload_applies_a_new_config_and_keeps_the_old_one_if_it_is_invalid(site, alpha):
    file, pid = site.machine.path("/etc/counsel/agents/alpha.yaml"), alpha.pid
    good = file.read_text()
    site.machine.write("/etc/counsel/personas/pirate.md", "You are a pirate.")
    file.write_text(re.sub(r"(?m)^persona:.*", "persona: pirate", good))
    before = alpha.journal().count("Reloaded the config")
    site.run("systemctl reload counsel.target")
    until(lambda: alpha.journal().count("Reloaded the config") > before)
    file.write_text(good + "\nhome_chanel: 1\n")
    alpha.systemctl("reload")
    site.discord.wait_for("Did you mean home_channel?")
    file.write_text(good)
    alpha.ask("Who are you?")
    assert "You are a pirate." in alpha.model.requests[-1].system
    assert alpha.pid == pid


def test_after_kill_9_the_agent_comes_back_with_its_history(alpha):
    alpha.ask("The word is quince.")
    pid = alpha.pid
    alpha.systemctl("kill --signal=KILL")
    alpha.wait_restarted(pid)
    assert alpha.answers_knowing("The word is quince.")


def test_the_watchdog_restarts_a_frozen_launcher_and_spares_a_healthy_one(site, alpha, beta):
    frozen, healthy = alpha.pid, beta.pid
    site.run(f"kill -STOP {frozen}")
    asked = alpha.hear("Sent while frozen.")
    alpha.wait_restarted(frozen)
    site.discord.wait_for("echo: Sent while frozen.", after=asked.id)
    alpha.wait_idle()
    assert "Watchdog timeout" in alpha.journal()
    assert beta.pid == healthy


def test_a_clean_stop_leaves_no_child(site, alpha):
    alpha.bash("setsid nohup sleep 9999 >/dev/null 2>&1 &")
    assert {"claude", "sleep"} <= set(site.run("ps -o comm= -u counsel-alpha").split())
    alpha.systemctl("stop")
    assert (alpha.show("Result"), alpha.show("ExecMainStatus")) == ("success", "0")
    assert site.machine.try_run("ps -o comm= -u counsel-alpha,launch-alpha").stdout == ""
    alpha.systemctl("start")


@pytest.mark.parametrize(
    ("damage", "file", "status", "shown"),
    [
        ("echo 'listen: loudly' >>", "agents/alpha.yaml", "78", "listen"),
        ("echo wrong-token >", "credentials/agents/alpha/discord-token", "78", "set-token"),
        ("rm -r", "credentials/agents/alpha", "243", "credentials"),
    ],
)
def test_a_fault_that_only_the_operator_can_mend_is_not_restarted(site, alpha, damage, file, status, shown):
    site.run(f"rm -rf kept; cp -a /etc/counsel kept; {damage} /etc/counsel/{file}")
    try:
        assert site.machine.try_run("systemctl restart counsel@alpha").returncode
        assert (alpha.show("SubState"), alpha.show("ExecMainStatus")) == ("failed", status)
        # The journal can fail to tell the unit of a process that has ended, so systemd's own line counts too.
        assert shown in alpha.journal("--lines=8 --output=cat").lower()
    finally:
        site.run("cp -a kept/. /etc/counsel; systemctl restart counsel@alpha")


def test_the_unit_is_valid_hardened_and_in_a_slice_with_limits(site, alpha):
    assert (
        site.run(
            "systemd-analyze verify --man=no counsel@alpha.service counsel-shell@alpha.service counsel.target"
        )
        == ""
    )
    verdict = site.run("systemd-analyze security --threshold=20 counsel@alpha.service").splitlines()[-1]
    print(verdict)
    assert float(re.search(r": (\d\.\d) ", verdict)[1]) <= 1.4
    assert alpha.show("Slice") == "counsel.slice"
    limits = site.run("systemctl show --value -p MemoryMax -p TasksMax counsel.slice").split()
    assert [limit.isdigit() for limit in limits] == [True, True]


def test_the_group_counselctl_may_use_the_socket_and_other_users_may_not(site, alpha):
    site.machine.add_user("ada")
    assert "Use sudo" in site.machine.try_run("counselctl status alpha", "ada").stdout
    site.run("usermod --append --groups counselctl ada")
    assert json.loads(site.machine.run("counselctl status alpha --json", "ada"))[0]["healthy"]


def test_two_users_write_memory_at_once_and_an_undo_reaches_the_next_session(site, alpha, beta):
    def write(agent):
        for number in range(20):
            agent.call("remember", text=f"Shelf {agent.name}{number} holds jam.", scope="shared")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, (alpha, beta)))
    shared = site.run("counselctl memory show")
    assert len(set(re.findall(r"Shelf (\w+) holds jam", shared))) == 40
    assert "Shelf beta7 holds jam" in alpha.use("recall", query="beta7")
    assert "Shelf alpha7 holds jam" in beta.use("recall", query="alpha7")
    assert "Shelf alpha7" in beta.bash(f"cat {STATE}/memory/SHARED_MEMORY.md")

    alpha.use("remember", text="The door code is walnut.", scope="shared")
    gamma = site.add("gamma")
    assert gamma.answers_knowing("The door code is walnut.")
    site.run("counselctl memory undo")
    delta = site.add("delta")
    assert delta.answers_knowing("holds jam")
    assert "walnut" not in json.dumps(delta.model.requests[-1].body)
    assert site.run(f"find {STATE}/memory -mindepth 1 -user root") == ""
