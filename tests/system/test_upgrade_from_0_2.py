"""A team that was installed from the .deb of 0.2.0, and then its audit record and `erase` under the units."""

import json
import subprocess

import pytest

from counsel.testing import Gate, reply, say, until, use
from tests.system.machine import Machine
from tests.system.site import Site

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

WORD = "quincemedlar"
# The archive of old transcripts is compressed, and zgrep reads both kinds of file.
HOLDERS = "find /var/lib/counsel -type f -exec zgrep -ail 'quince[m]edlar' {} + || true"


@pytest.fixture(scope="module")
def site(debs_of_0_2, debs, stand_ins):
    with Machine("upgrade-0-2", {"/mnt/old": debs_of_0_2, "/mnt/debs": debs}) as machine:
        machine.apt_install("/mnt/old/*.deb")
        yield Site(machine, *stand_ins)


def test_it_upgrades_during_a_turn_with_a_dm_and_waiting_work_and_can_then_erase_that_dm(site):
    discord = site.discord
    alpha, beta, ann = site.add("alpha"), site.add("beta"), discord.add_person("ann")
    site.run(f"counselctl allow alpha --user {ann}")
    dm = discord.dm("alpha", ann)
    alpha.ask("The team's word is damson.")
    alpha.model.will(
        use("schedule_create", prompt=f"Say {WORD}", every="1d", key="hers"), reply("Ok."), say("")
    )
    discord.say(dm, f"My word is {WORD}.", by=ann)
    discord.wait_for("Ok.", dm)
    alpha.wait_idle()

    upgrade_during_a_turn(site, alpha, beta)
    assert "damson" in alpha.model.wait_for("After the upgrade.").text
    assert WORD not in alpha.model.requests[-1].text
    assert "searched" in alpha.bash_in(dm, ann, "echo searched; echo quince''medlar > mine")
    assert f"My word is {WORD}." in alpha.model.requests[-1].text
    assert "NO_REPLY: hers" in site.machine.try_run("counselctl doctor alpha").stdout

    assert f"COUNSEL_BY={ann}" in alpha.journal("COUNSEL_EVENT=audit COUNSEL_TOOL=Bash --output=verbose")
    erase_while_one_runs_and_one_is_stopped(site, alpha, beta, ann)


def upgrade_during_a_turn(site, alpha, beta):
    discord = site.discord
    assert "Paused" in discord.command(beta.channel, "beta", "pause").text
    queued = beta.hear("Queued before the upgrade.")
    beta.wait_idle()
    alpha.model.will(use("Bash", command="true"), gate := Gate(say("The long job is done.")))
    alpha.hear("Run the long job.")
    gate.wait()

    command = site.machine.command("apt-get install -qy --reinstall /mnt/debs/*.deb")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as apt:
        try:
            assert any("for alpha to finish its turn" in line for line in apt.stdout)
        finally:
            gate.open()
        assert "Restarted alpha.\n" in apt.stdout.read()
    assert apt.returncode == 0

    beta.wait_ready()
    until(lambda: "Resumed" in discord.command(beta.channel, "beta", "resume").text)
    discord.wait_for("echo: Queued before the upgrade.", after=queued.id)
    alpha.wait_ready().ask("After the upgrade.")
    assert alpha.said().count("The long job is done.") == 1


def erase_while_one_runs_and_one_is_stopped(site, alpha, beta, ann):
    site.run(f"counselctl allow beta --user {ann}")
    assert WORD in beta.bash_in(site.discord.dm("beta", ann), ann, f"echo {WORD} | tee ~/kept")
    beta.systemctl("stop")
    before = site.run(HOLDERS)
    assert all(place in before for place in ("old-transcripts", "workspace/mine", "beta/private/state.db"))

    pid = alpha.pid
    site.run(f"counselctl erase --person {ann} --yes")
    assert site.run(HOLDERS) == ""
    assert site.run("find /var/lib/counsel/agents/*/private -user root") == ""
    erased = json.loads(site.run(f"counselctl audit --person {ann} --json"))
    assert [row["agent"] for row in erased if row["action"] == "erased"] == ["alpha", "beta"]

    beta.systemctl("start")
    for agent in (alpha, beta):
        listing = agent.wait_ready().bash_in(site.discord.dm(agent.name, ann), ann, "ls . ~; echo listed")
        assert "listed" in listing and "mine" not in listing and "kept" not in listing
    assert alpha.pid == pid
    logged = (alpha.journal() + beta.journal()).splitlines()
    refusals = [line for line in logged if "Permission denied" in line]
    assert not refusals, site.run("ls -lR /var/lib/counsel/team")
