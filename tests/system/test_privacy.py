"""Private shells, under the real units."""

import pytest

from counsel.testing import say, until, use

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

WORD = "quincemedlar"
# The pattern does not match itself. /proc is searched through each process's own view of the files too.
SEARCH = r"""
find='grep -rlas -D skip quince[m]edlar'
for top in /*; do case $top in /proc|/sys|/dev|/mnt) ;; *) $find $top ;; esac; done; $find /dev/shm
find / -path /proc -prune -o -path /sys -prune -o -name '*quince[m]edlar*' -print 2>/dev/null
for p in /proc/[0-9]*; do $find $p/{cmdline,environ,cwd/,root/tmp/,root/var/lib/counsel/} $p/fd/[3-9]; done
echo searched
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("privacy") as site:
        yield site


@pytest.fixture(scope="module")
def people(site):
    return site.discord.add_person("ann"), site.discord.add_person("bob")


@pytest.fixture(scope="module")
def alpha(site, people):
    agent = site.add("alpha")
    site.run(f"counselctl allow alpha --user {people[0]} --user {people[1]}")
    return agent.wait_ready()


def test_neither_the_team_nor_another_dm_finds_a_dms_word_in_any_file_or_process(site, alpha, people):
    ann, bob = people
    anns, bobs = (site.discord.dm("alpha", person) for person in people)
    places = ". ~ $TMPDIR $XDG_RUNTIME_DIR /run/counsel-shell/*/ /tmp /var/tmp /dev/shm"
    plant = f"for d in {places}; do echo {WORD} > $d/{WORD}; done; true"
    linger = f"KEPT={WORD} sh -c 'sleep 3000; : {WORD}' 3< {WORD}"
    alpha.model.will(
        use("remember", text=f"Her word is {WORD}"),
        use("Bash", command=plant),
        use("Bash", command=linger, run_in_background=True),
        say("Planted."),
    )
    site.discord.say(anns, f"My word is {WORD}.", by=ann)
    site.discord.wait_for("Planted.", anns)
    until(lambda: site.machine.try_run("pgrep -x sleep").returncode == 0)

    own = alpha.bash_in(anns, ann, SEARCH)
    assert all(place in own for place in (f"/tmp/{WORD}", ".jsonl", "/cmdline", "/environ")), own
    assert alpha.bash_in(alpha.channel, bob, SEARCH).split()[:1] == ["searched"]
    assert alpha.bash_in(bobs, bob, SEARCH).split()[:1] == ["searched"]
    assert WORD not in alpha.journal()
    assert site.run(f"counselctl shell alpha --chat {anns} -- cat {WORD}") == WORD
    site.discord.command(anns, "alpha", "stop", by=ann).acknowledged()


def test_a_private_shell_reads_the_teams_files_and_survives_a_backup(site, alpha, people):
    bob, team = people[1], "/var/lib/counsel/agents/alpha"
    dm = site.discord.dm("alpha", bob)
    alpha.bash("echo of-the-team > report")
    printed = alpha.bash_in(
        dm, bob, f"cp {team}/workspace/report mine; touch {team}/workspace/new; ls {team}/home"
    )
    assert "Read-only file system" in printed and "No such file" in printed

    site.run("counselctl backup /root/all.tar.gz; systemctl stop counsel@alpha")
    site.run(f"rm -r {team}/audiences/{dm}; counselctl restore --force /root/all.tar.gz")
    alpha.systemctl("start")
    assert "of-the-team" in alpha.wait_ready().bash_in(dm, bob, "cat mine && touch mine")
    assert "cp /var/lib" in repr(alpha.model.requests[-1].body)
