"""A team that was installed from the released .deb."""

import shutil
import subprocess

import pytest

from counsel.testing import Gate, say, until, use
from tests.system.machine import Machine
from tests.system.site import Service, Site

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]


def test_a_working_team_upgrades_with_apt_alone_and_its_backup_restores(
    released_debs, debs, stand_ins, new_site
):
    with Machine("upgrade", {"/mnt/old": released_debs, "/mnt/debs": debs}) as machine:
        machine.apt_install("/mnt/old/*.deb openssh-client")
        site = Site(machine, *stand_ins)
        alpha, beta = site.add("alpha"), site.add("beta")
        key = work_on_the_release(site, alpha, beta)
        site.run("counselctl backup --secrets released.tar.gz")

        upgrade_during_a_turn(site, alpha, beta)
        reinstall_during_a_turn(site, alpha)
        assert alpha.answers_knowing("The word is quince.")
        assert key in alpha.bash("ssh-keygen -yf ~/.ssh/id_ed25519")
        assert alpha.bash("echo new >> /srv/site/index; cat /srv/site/index").split()[:2] == ["old", "new"]
        assert "built" in alpha.bash("echo 'all: ; @echo built' | make -f -")
        assert "The cellar is dry." in beta.call("recall", query="cellar")
        beta.call("remember", text="The attic is not.", scope="shared")
        report = machine.try_run("counselctl doctor alpha").stdout
        assert (
            "ReadWritePaths= in /etc/systemd/system/counsel@alpha.service.d/site.conf reaches only" in report
        )

        site.run("systemctl stop counsel.target")
        with new_site("restore") as other:
            shutil.copy(machine.path("/root/released.tar.gz"), other.machine.path("/root"))
            other.run("counselctl restore --no-catch-up released.tar.gz; systemctl start counsel@alpha")
            restored = Service(other, "alpha").wait_ready()
            assert restored.answers_knowing("The word is quince.")
            assert key in restored.bash("test -s ~/.ssh/id_ed25519 && cat ~/.ssh/id_ed25519.pub")


def work_on_the_release(site, alpha, beta):
    """Returns alpha's public key."""
    site.run("install -d -o counsel-alpha /srv/site")
    site.run("echo 'sandbox: {write: [/srv/site]}' >> /etc/counsel/agents/alpha.yaml")
    drop_in = "/etc/systemd/system/counsel@alpha.service.d/site.conf"
    site.machine.write(drop_in, "[Service]\nReadWritePaths=/srv/site\n")
    site.run("systemctl daemon-reload; systemctl restart counsel@alpha")
    site.machine.apt_install("make")
    alpha.wait_ready().ask("The word is quince.")
    alpha.call("remember", text="The cellar is dry.", scope="shared")
    made = "echo old > /srv/site/index; mkdir -p ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519"
    return alpha.bash(f"{made}; cut -d' ' -f2 ~/.ssh/id_ed25519.pub").split()[0]


def upgrade_during_a_turn(site, alpha, beta):
    assert "Paused" in site.discord.command(beta.channel, "beta", "pause").text
    queued = beta.hear("Queued before the upgrade.")
    beta.wait_idle()
    gate = Gate(say("Cut off."))
    alpha.model.will(use("Bash", command="true"), gate, say("The first job is done."))
    alpha.hear("Run the first job.")
    gate.wait()

    try:  # A launcher of 0.1.0 cannot be held, so its turn is run again.
        site.run("apt-get install -qy /mnt/debs/*.deb")
    finally:
        gate.open()
    site.discord.wait_for("The first job is done.")
    alpha.wait_idle()
    assert alpha.said().count("The first job is done.") == 1

    for agent in (alpha, beta):
        assert site.run(f"ps -o user:20= -p {agent.wait_ready().pid}") == f"launch-{agent.name}"
    until(lambda: "Resumed" in site.discord.command(beta.channel, "beta", "resume").text)
    site.discord.wait_for("echo: Queued before the upgrade.", after=queued.id)


def reinstall_during_a_turn(site, alpha):
    gate = Gate(say("The long job is done."))
    alpha.model.will(use("Bash", command="true"), gate)
    alpha.hear("Run the long job.")
    gate.wait()

    command = site.machine.command("apt-get install -qy --reinstall /mnt/debs/*.deb")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as apt:
        try:
            assert any("Waiting up to 10m for alpha to finish its turn" in line for line in apt.stdout)
        finally:
            gate.open()
        assert "Restarted alpha.\n" in apt.stdout.read()
    assert apt.returncode == 0
    assert alpha.said().count("The long job is done.") == 1
    alpha.wait_ready()
