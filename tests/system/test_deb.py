"""The life of the .deb on a host, from the first agent to the purge."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from counsel.testing import until
from counsel.testing.team import DUMMY_KEY
from tests.system.site import Service

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

NEXT_VERSION = """
    dpkg-deb --raw-extract /mnt/debs/counsel_*.deb counsel
    dpkg-deb --raw-extract /mnt/debs/counsel-runtime_*.deb counsel-runtime
    sed -i -E 's/^Version: .*/Version: 99/; s/counsel \\(= [^)]*\\)/counsel (= 99)/' counsel*/DEBIAN/control
    sed -i 's/^__version__ = .*/__version__ = "99"/' counsel/usr/lib/counsel/lib/*/*/counsel/__init__.py
    for package in counsel counsel-runtime; do
        dpkg-deb -Znone --build $package /tmp/$package.deb; rm -r $package
    done
"""
DROP_IN = "/etc/systemd/system/counsel-shell@alpha.service.d/files.conf"
LAYOUT = {
    "/etc/counsel/credentials": "root:root 700",
    "agents/alpha": "root:counsel-alpha 750",
    "agents/alpha/private": "launch-alpha:counsel-alpha 700",
    "agents/alpha/session": "launch-alpha:counsel-alpha 750",
    "agents/alpha/workspace": "counsel-alpha:counsel-alpha 770",
    "shared": "root:counsel 750",
    "shared/alpha": "counsel-alpha:counsel 2750",
    "memory": "root:counsel 2770",
    "team": "root:counsel 2770",
}
UNITS = """
    systemctl list-units --all --no-legend 'counsel*'
    find /etc/systemd /usr/lib/systemd /var/lib/systemd -name '*counsel*'
"""


def add_by_prompts(site, name):
    """Two pastes, the invite link, and Enter for each proposal."""
    bot = site.discord.add_bot(name, joined=False)
    site.discord.add_channel(name)
    ours, theirs = pty.openpty()
    command = site.machine.command(f"setsid -cw counselctl add-agent {name} {site.stand_in_flags(name)}")
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    screen = ""

    def shows(text):
        nonlocal screen
        while select.select([ours], [], [], 0)[0]:
            screen += os.read(ours, 65536).decode(errors="replace")
        return text in screen

    def answer(question, text):
        until(lambda: shows(question), question)
        os.write(ours, f"{text}\n".encode())

    try:
        answer("Bot token (hidden)", bot.token)
        until(lambda: shows(f"oauth2/authorize?client_id={bot.id}"))
        site.discord.invite(name)
        answer("the team's owner", "")
        answer("Home channel", "")
        answer("Persona [", "")
        answer("Model [", "")
        answer("belong to the team?", "")
        answer("Anthropic API key (hidden)", DUMMY_KEY)
        until(lambda: shows(f"{name} is running"))
        answer("Back up the team every day", "")
        assert process.wait() == 0
    finally:
        print(screen)
        os.close(ours)
        os.close(theirs)
    assert bot.token not in screen and DUMMY_KEY not in screen
    return Service(site, name).wait_ready()


def test_a_team_is_set_up_upgraded_moved_to_another_host_and_purged(new_site):
    with new_site("old") as old, new_site("new") as new:
        alpha, beta = set_up(old)
        upgrade(old, alpha, beta)
        old.machine.write(DROP_IN, "[Service]\nLimitNOFILE=5000\n")
        old.run("counselctl backup --secrets team.tar.gz")
        shutil.copy(old.machine.path("/root/team.tar.gz"), new.machine.path("/root"))
        old.run(f"rm -r $(dirname {DROP_IN})")
        remove_and_reinstall(old, alpha, beta)
        purge(old)
        restore(new, old.run("id -u counsel-alpha"))


def set_up(site):
    assert "add\\-agent" in site.run("zcat /usr/share/man/man1/counselctl.1.gz")
    assert site.run("realpath /usr/lib/counsel/bin/python").startswith("/usr/bin/python3.")
    assert site.machine.try_run("grep -rlF counsel-build. /usr/lib/counsel /usr/share/counsel").stdout == ""
    assert site.run("find /usr/lib/counsel -name direct_url.json -o -name pip.conf") == ""
    alpha, beta = add_by_prompts(site, "alpha"), site.add("beta")
    assert site.run(f"cd /var/lib/counsel; stat -c '%n %U:%G %a' {' '.join(LAYOUT)}").splitlines() == [
        f"{folder} {access}" for folder, access in LAYOUT.items()
    ]
    for agent, other in ((alpha, "beta"), (beta, "alpha")):
        for path in (f"/var/lib/counsel/agents/{other}/home", f"/etc/counsel/credentials/agents/{other}"):
            assert re.search("Permission denied|No such file", agent.bash(f"ls {path}"))
    for agent in (alpha, beta):
        assert agent.ask(f"The word is {agent.name}bet.").text == f"echo: The word is {agent.name}bet."
    alpha.bash("echo draft > plan.txt")
    alpha.call("remember", text="The cellar is dry.", scope="shared")
    pid = beta.pid
    site.add("beta")
    assert beta.pid == pid
    completed = site.run(
        "source /usr/share/bash-completion/completions/counselctl; COMP_WORDS=(counselctl status al); "
        'COMP_CWORD=2; _counselctl_completion counselctl; echo "${COMPREPLY[@]}"'
    )
    assert completed == "alpha"
    site.run("counselctl doctor")
    assert "echo: ping" in site.run("counselctl ask alpha ping")
    assert site.run("dpkg --verify counsel counsel-runtime") == ""
    return alpha, beta


def upgrade(site, alpha, beta):
    site.run("echo 'Sign off with a haiku.' >> /etc/counsel/CLAUDE.md")
    beta.systemctl("stop")
    site.run(NEXT_VERSION)
    site.machine.apt_install("/tmp/*.deb")
    assert alpha.wait_ready().status()["version"] == "99"
    assert alpha.answers_knowing("The word is alphabet.")
    assert "Sign off with a haiku." in alpha.model.requests[-1].system
    assert not beta.is_running
    beta.systemctl("start")
    assert beta.answers_knowing("The word is betabet.")


def remove_and_reinstall(site, alpha, beta):
    beta.systemctl("disable")
    site.run("cp /usr/lib/counsel/lib/*/*/claude_agent_sdk/_bundled/claude /opt/claude")
    site.run("apt-get remove -qy counsel")
    assert (
        site.machine.try_run("ps -o comm= -u counsel-alpha,counsel-beta,launch-alpha,launch-beta").stdout
        == ""
    )
    assert site.run(UNITS) == ""
    assert not site.machine.path("/usr/lib/counsel").exists()

    site.run("echo 'claude_path: /opt/claude' >> /etc/counsel/agents/alpha.yaml")
    site.machine.apt_install("/tmp/counsel.deb")
    assert alpha.wait_ready().answers_knowing("The word is alphabet.")
    assert not beta.is_running
    assert "Install the counsel-runtime package" in site.machine.try_run("counselctl check beta").stdout


def purge(site):
    said = site.run("apt-get purge -qy counsel")
    assert "/var/lib/counsel/memory" in said and "/var/lib/counsel/agents" in said
    assert site.run(UNITS) == ""
    assert not site.machine.path("/etc/counsel").exists()
    assert site.run("cat /var/lib/counsel/agents/alpha/workspace/plan.txt") == "draft"
    assert "The cellar is dry." in site.run("cat /var/lib/counsel/memory/SHARED_MEMORY.md")


def restore(site, old_uid):
    site.run("for n in 1 2 3 4; do useradd --system taken$n; done")
    site.run("counselctl restore team.tar.gz; systemctl start counsel.target")
    assert site.run("id -u counsel-alpha") != old_uid
    alpha, beta = Service(site, "alpha").wait_ready(), Service(site, "beta").wait_ready()
    for agent in (alpha, beta):
        agent.wait_idle()
        assert agent.answers_knowing(f"The word is {agent.name}bet.")
    assert alpha.bash("echo more >> plan.txt; cat plan.txt").split()[:2] == ["draft", "more"]
    assert alpha.bash("ulimit -Hn").startswith("5000")
    beta.call("remember", text="The attic is not.", scope="shared")
    assert "The cellar is dry." in beta.call("recall", query="cellar")
    assert "The attic is not." in alpha.call("recall", query="attic")
