"""Snapshots, the bounds on disk space, housekeeping and daily backups, under the real units."""

import pytest

from counsel.testing import until, use
from tests.system.site import Site

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

STATE = "/var/lib/counsel/agents/alpha"


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("disk") as site:
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return site.add("alpha")


def test_the_shells_user_takes_the_snapshots_in_the_team_and_in_a_dm(site, alpha):
    dm, owner = site.discord.dm("alpha"), site.discord.owner
    for chat_id, root in ((alpha.channel, STATE), (dm, f"{STATE}/audiences/{dm}")):
        alpha.bash_in(chat_id, owner, "git init -q app; echo one > app/a; chmod 700 app/.git")
        alpha.bash_in(chat_id, owner, "echo two > app/a")
        site.discord.click(site.discord.wait_for("1 file, +1 −1", chat_id), "Undo")
        site.discord.wait_for("I put back 1 file", chat_id)
        assert site.run(f"cat {root}/workspace/app/a") == "one"
        owners = f"find {root}/workspace/app {root}/home/.cache/counsel/snapshots -printf '%u\\n' | sort -u"
        assert site.run(owners) == "counsel-alpha"


def test_sandbox_disk_counts_the_units_own_tmp(site, alpha):
    alpha.add_config("sandbox: {disk: 40M}")
    writer = (
        "mkdir -m 700 /tmp/logs; for n in $(seq 40); do head -c 2M /dev/zero > /tmp/logs/$n; done; sleep 99"
    )
    alpha.model.will(use("Bash", command=writer))
    alpha.hear("Go")
    site.discord.wait_for("`sandbox.disk` allows 40 MiB")
    assert "still here" in alpha.bash("rm -rf /tmp/logs; echo still here")
    alpha.add_config("")


def test_the_empty_folders_of_a_private_chat_with_no_session_go_with_their_units(site, alpha):
    dm, owner = site.discord.dm("alpha"), site.discord.owner
    alpha.bash_in(dm, owner, "true")
    alpha.systemctl("stop")
    site.run(f"find {STATE}/audiences/{dm} -mindepth 2 -delete")
    sql = f"DELETE FROM sessions WHERE chat_id = '{dm}';"
    sql += "UPDATE timers SET due_at = 0 WHERE kind = 'housekeeping'"
    script = f"import sqlite3; sqlite3.connect('{STATE}/private/state.db').executescript(input())"
    site.run(f'runuser -u launch-alpha -g counsel-alpha -- python3 -c "{script}"', sql)
    alpha.systemctl("start")
    until(lambda: not site.run(f"ls {STATE}/audiences"))
    assert not site.run("systemctl list-units --no-legend 'counsel-private-*'")
    assert "back" in alpha.bash_in(dm, owner, "echo back")


def back_up_eight_times(site, folder):
    site.run(f"systemctl {site.scope} start counsel-backup.service")
    site.run(f"cd {folder}; touch counsel-2020010{{1..7}}-030000.tar.gz; sleep 1")
    site.run(f"systemctl {site.scope} start counsel-backup.service")
    *older, newest = site.run(f"ls {folder}").split()
    assert len(older) == 6
    assert "/private/state.db" in site.run(f"tar -tf {folder}/{newest}")
    assert site.run(f"stat -c %a {folder}") == "700"
    assert f"daily, in {folder}" in site.run("counselctl doctor --json || true")


def test_the_timer_is_off_until_asked_for_and_keeps_seven_backups(site, alpha):
    assert site.run("systemctl is-enabled counsel-backup.timer || true") == "disabled"
    site.run("counselctl add-agent alpha --backups")
    assert "counsel-backup.timer" in site.run("systemctl list-timers")
    back_up_eight_times(site, "/var/backups/counsel")


def test_a_users_team_has_daily_backups_too(site):
    site.machine.add_user("ada")
    site.run("loginctl enable-linger ada")
    own = Site(site.machine, site.discord, site.model, "ada")
    own.run("counselctl install --user")
    own.add("own")
    own.run("counselctl add-agent own --backups")
    back_up_eight_times(own, "/home/ada/.local/state/counsel-backups")


def test_the_timer_comes_back_with_the_package(site, alpha):
    site.run("systemctl enable --now counsel-backup.timer; apt-get remove -qy counsel")
    assert not site.run("find /etc/systemd -name 'counsel-backup*'")
    site.machine.apt_install("/mnt/debs/*.deb")
    assert site.run("systemctl is-active counsel-backup.timer") == "active"
