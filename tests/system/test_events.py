"""The listener's unit and the report of a failed unit, under real systemd."""

import re

import pytest

from counsel.testing import say, until
from tests.features.triggers.events.senders import free_port, http

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

FAILING = """\
[Unit]
OnFailure=counsel-notify@%n.service
[Service]
Type=oneshot
ExecStart=sh -c 'echo no space left on "/srv/$$(echo backup)"; exit 3'
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("events") as site:
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return site.add("alpha")


def test_a_unit_that_fails_while_the_agent_is_down_produces_one_report(site, alpha):
    alpha.systemctl("stop")
    site.machine.write("/etc/systemd/system/nightly-backup.service", FAILING)
    assert site.machine.try_run("systemctl daemon-reload; systemctl start nightly-backup").returncode
    until(lambda: site.run("ls /var/lib/counsel/spool/alpha/notes"))
    alpha.model.will(say("The backup disk is full."))
    alpha.systemctl("start")
    site.discord.wait_for("The backup disk is full.", alpha.channel)
    alpha.wait_idle()
    [request] = [request for request in alpha.model.requests if "nightly-backup" in request.text]
    [envelope] = request.envelopes
    assert "status=3" in envelope["text"] and "no space left on /srv/backup" in envelope["text"]
    assert alpha.said().count("The backup disk is full.") == 1


def test_an_operator_notifies_without_sudo_and_others_cannot(site, alpha):
    for user in ("operator1", "stranger"):
        site.machine.add_user(user)
    site.run("usermod -aG counselctl operator1")
    assert "permission denied" in site.machine.try_run("counselctl notify alpha hello", "stranger").stdout
    site.machine.run("counselctl notify alpha from an operator", "operator1")
    site.discord.wait_for("echo: from an operator")


def test_the_listener_is_off_until_a_route_is_added_and_has_only_that_routes_secret(site, alpha):
    assert site.run("systemctl show --value -p ActiveState counsel-events") == "inactive"
    site.run(f"echo 'events: {{listen: \"127.0.0.1:{free_port()}\"}}' >> /etc/counsel/counsel.yaml")
    printed = site.run("counselctl add-webhook alpha cron --kind generic")
    header, url = re.search(r"'Authorization: (.*?)' .* (http\S+)", printed).groups()
    assert http("POST", url, b"from outside", {"Authorization": "Bearer wrong"})[0] == 401
    assert http("POST", url, b"from outside", {"Authorization": header})[0] == 202
    site.discord.wait_for("echo: text: from outside")

    pid = site.run("systemctl show --value -p MainPID counsel-events")
    assert site.run(f"stat -c %U /proc/{pid}") == "counsel_events"
    inside = f"nsenter -m -t {pid} setpriv --reuid=counsel_events --regid=counsel_events --clear-groups"
    assert (
        site.run(f"{inside} cat /run/counsel-events/alpha.json") == f'{{"cron-hook": "{header.split()[1]}"}}'
    )
    for closed in (
        "/etc/counsel/credentials",
        "/var/lib/counsel/agents",
        "/var/lib/counsel/spool/alpha/notes",
    ):
        assert site.machine.try_run(f"{inside} ls {closed}").returncode, closed
    assert "denied" in alpha.bash("cat /run/counsel-events/alpha.json")
    site.run("systemd-analyze security --threshold=25 counsel-events")

    site.run("counselctl set-secret cron-hook alpha", "a-new-secret")
    assert http("POST", url, b"again", {"Authorization": header})[0] == 401
    assert http("POST", url, b"again", {"Authorization": "Bearer a-new-secret"})[0] == 202
