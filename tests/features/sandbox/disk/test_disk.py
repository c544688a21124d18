"""The bounds on a shell's disk space, with real commands that write too much."""

import json
import os
import shutil
import signal

import pytest

from counsel.core.limits import MIB
from counsel.features.sandbox.disk.bounds import Bound
from counsel.shell.usage import measure
from counsel.testing import Team, say, until, use
from tests.small_disk import small_disk

# It ends by itself, so that a broken guard fails the test and fills nothing.
WRITER = "mkdir -p logs; for n in $(seq 200); do head -c 2M /dev/zero > logs/$n; sleep 0.02; done; sleep 50"


def run(agent, command, chat_id=None):
    agent.model.will(use("Bash", command=command))
    agent.team.discord.say(chat_id or agent.channel, "Go")


def stops(agent, chat_id=None):
    return [text for text in agent.notices(chat_id) if "I stopped all" in text]


def clean_up(agent, command):
    agent.model.will(use("Bash", command=command), say("Cleaned."))
    assert agent.ask("Clean up").text == "Cleaned."


@pytest.fixture
def on_a_small_disk(tmp_path):
    with small_disk(tmp_path / "disk", "size=320m") as folder, Team(folder) as team:
        alpha = team.add("alpha", sandbox={"keep_free": "200M"}).start()
        yield alpha
        print(alpha.log)
        assert "Traceback" not in alpha.log


def test_a_schedule_that_keeps_writing_waits_until_a_person_has_made_room(on_a_small_disk):
    alpha = on_a_small_disk
    alpha.call("schedule_create", prompt="Write logs.", every="1h")
    for number in (1, 2):
        alpha.model.will(use("Bash", command=WRITER.replace("$n;", f"{number}-$n;")))
        alpha.team.advance(3600)
        until(lambda: len(stops(alpha)) == number)  # noqa: B023
    requests = alpha.model.count
    alpha.team.advance(3600)
    alpha.team.discord.wait_for("wait until the disk has room")
    assert alpha.model.count == requests

    alpha.model.will(use("Bash", command="rm -r logs"), say("Cleaned."))
    alpha.hear("Clean up")
    alpha.team.discord.wait_for("Cleaned.")
    alpha.team.discord.wait_for("echo: Write logs.")


def test_a_shell_is_stopped_before_the_reserve_and_can_clean_up(on_a_small_disk):
    alpha = on_a_small_disk
    run(alpha, WRITER)
    [told] = until(lambda: stops(alpha))
    assert "last 200 MiB" in told
    assert "MiB: `workspace/logs`" in told
    assert shutil.disk_usage(alpha.dirs.root).free >= 200 * MIB

    clean_up(alpha, "du -s logs; rm -r logs")
    assert "`workspace/logs`" in alpha.model.requests[-1].text
    assert not (alpha.dirs.workspace / "logs").exists()

    # The disk fills between two looks, as one `fallocate` can make it. The launcher gives back its spare.
    run(alpha, "touch ready; until [ -e go ]; do sleep 0.05; done; head -c 400M /dev/zero > all; sleep 50")
    until((alpha.dirs.workspace / "ready").exists)
    os.kill(alpha.pid, signal.SIGSTOP)
    (alpha.dirs.workspace / "go").touch()
    until(lambda: shutil.disk_usage(alpha.dirs.root).free == 0)
    os.kill(alpha.pid, signal.SIGCONT)
    until(lambda: any("`workspace/all`" in text for text in stops(alpha)))
    assert "disk: less than 200 MiB" in alpha.status()["problems"][0]
    alpha.restart()
    clean_up(alpha, "rm all")
    assert alpha.status()["healthy"]


def test_sandbox_disk_bounds_all_of_an_agents_folders_and_names_no_private_file(team, discord):
    alpha = team.add("alpha", sandbox={"disk": "40M"}).start()
    dm = discord.dm("alpha")
    alpha.model.will(use("Bash", command="head -c 20M /dev/zero > salaries"), say("Saved."))
    discord.say(dm, "Save it")
    discord.wait_for("Saved.")

    run(alpha, WRITER)
    [told] = until(lambda: stops(alpha))
    assert "`sandbox.disk` allows 40 MiB" in told
    assert "`workspace/logs`" in told
    assert "20 MiB: the folders of private chats" in told
    assert "salaries" not in told
    assert len(os.listdir(alpha.dirs.workspace / "logs")) < 200

    [use_found] = (f for f in json.loads(team.ctl("doctor", "--json").stdout) if f["check"] == "disk use")
    assert use_found["status"] == "fault"
    assert "workspace/logs" in use_found["detail"]
    assert "MiB of 40 MiB" in team.ctl("status").stdout

    clean_up(alpha, "rm -r logs")
    assert 20 * MIB < alpha.control("disk")["used_bytes"] < 30 * MIB
    run(alpha, "head -c 100M /dev/zero > one; sleep 50", dm)
    until(lambda: any("`workspace/salaries`" in text for text in stops(alpha, dm)))
    assert (team.paths.agent("alpha", dm).workspace / "one").stat().st_size <= 40 * MIB
    assert not [text for text in alpha.notices(alpha.channel) if "salaries" in text or "/one" in text]


def test_past_a_bound_a_shell_gets_one_allowance_and_loses_it_as_room_comes_back():
    bound = Bound()
    assert not bound.is_crossed(0, allowance=10)
    assert bound.is_crossed(-50, allowance=10)
    bound.forgive(-50, allowance=10)
    assert [bound.is_crossed(room, 10) for room in (-55, -60, -61)] == [False, False, True]
    assert [bound.is_crossed(room, 10) for room in (-20, -31, 100, -1)] == [False, True, False, True]


def test_measuring_follows_no_link_counts_a_file_once_and_names_what_is_large(tmp_path):
    own, sizes = tmp_path / "own", {"own/app/out/big": 5, "own/many/a": 1, "own/many/b": 1, "outside": 9}
    for name, size in sizes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(os.urandom(size * MIB))
    os.link(own / "many/a", own / "many/again")
    (own / "link").symlink_to(tmp_path)
    found = measure([str(own), str(tmp_path / "missing")])
    assert found["bytes"] // MIB == 7
    assert [(path, size // MIB) for path, size in found["largest"]] == [
        (str(own / "app/out/big"), 5),
        (str(own / "many"), 2),
    ]
