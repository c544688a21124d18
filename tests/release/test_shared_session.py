"""Counsel 0.2.0 itself serves some chats from its one session, and today's launcher takes over."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from counsel.testing import reply, say, until, use

pytestmark = pytest.mark.integration

RELEASE = "0f8cac7e9dfd6680e589a5ab126aa2131c0d45f5"


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    """It has that release's source, and today's libraries."""
    folder = tmp_path_factory.mktemp("release")
    script = f'git archive {RELEASE} | tar -xC "$0"; "$1" -m venv --without-pip "$0/venv"'
    subprocess.run(["sh", "-ec", script, folder, sys.executable], cwd=Path(__file__).parents[2], check=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    (packages / "old.pth").write_text(f"{folder}/src\n{sysconfig.get_path('purelib')}\n")
    return folder / "venv/bin/python"


@pytest.fixture
def as_released(team, old_python):
    @contextmanager
    def run(agent, until_idle=True):
        command = [old_python, "-c", "from counsel.agent.main import main; main()", agent.name]
        with subprocess.Popen(command, env=team.env) as launcher:
            try:
                until(lambda: '"state": "asleep"' in team.ctl("status", "--json").stdout)
                yield
                if until_idle:
                    agent.wait_idle()
            finally:
                launcher.terminate()

    return run


def test_a_session_that_served_only_the_team_goes_on_as_the_home_channels(team, as_released):
    alpha = team.add("alpha")
    with as_released(alpha):
        alpha.ask("The word is quince.")
    alpha.start().ask("Still there?")
    assert (
        "quince" in alpha.model.requests[-1].text and "counsel-earlier" not in alpha.model.requests[-1].text
    )


def test_its_backup_restores_with_the_history_the_spend_and_an_open_request(
    team, discord, as_released, old_python
):
    alpha, archive = (
        team.add("alpha", permissions={"ask": ["Bash"]}, approval_wait="0s"),
        team.home / "old.tar.gz",
    )
    with as_released(alpha):
        alpha.model.will(use("Bash", command="touch made"), say("I have asked."))
        alpha.hear("The word is quince.")
        discord.wait_for("I have asked.")
    command = [old_python, "-c", "from counsel.ctl.main import main; main()", "backup", archive]
    subprocess.run(command, env=team.env, check=True)
    shutil.rmtree(team.paths.state)
    assert team.ctl("restore", str(archive), "--force").returncode == 0

    assert json.loads(alpha.start().team.ctl("cost", "--json").stdout)["total_usd"] > 0
    alpha.model.will(use("Bash", command="touch made"), say("Made."))
    discord.click(discord.wait_for("touch made"), "Allow once")
    discord.wait_for("Made.")
    assert (alpha.dirs.workspace / "made").exists() and "quince" in alpha.model.requests[-1].text


def test_the_outbox_and_the_inbox_that_it_left_waiting_are_delivered_once(team, discord, as_released):
    ci, builds = discord.add_person("ci", is_bot=True), discord.add_channel("builds")
    alpha = team.add("alpha", watch={"channel": builds, "senders": ci}, approval_wait="0s")
    with as_released(alpha, until_idle=False):
        alpha.control("pause", by="ann")
        alpha.hear("Left waiting")
        for number in (71, 72):
            discord.say(builds, f"Build {number} failed", by=ci)
        until(lambda: alpha.status()["queue"] == 2 and len(alpha.notices()) == 2)
        discord.fail("POST", "/channels/*/messages", 503, times=3, bot="alpha")
        assert "queued" in alpha.call("reply", chat_id=alpha.channel, text="Left unsent")
        os.kill(alpha.status()["pid"], signal.SIGKILL)
    assert alpha.said() == []
    alpha.start().control("unpause")
    discord.wait_for("echo: Left waiting")
    watched = alpha.model.wait_for("Build 72 failed")
    alpha.wait_idle()
    alpha.restart().wait_idle()
    assert sorted(alpha.said(alpha.channel)) == ["Left unsent", "echo: Left waiting"]
    assert "Build 71 failed" in watched.new_text and "asks a person first" in watched.new_text


def test_a_mixed_session_is_put_away_and_each_chat_starts_with_its_own_last_exchanges(
    team, discord, as_released
):
    ann = discord.add_person("ann")
    alpha, dm = team.add("alpha", allow={"users": [ann]}), discord.dm("alpha", ann)
    with as_released(alpha):
        alpha.ask("The team's word is medlar.")
        reminder = use("schedule_create", prompt="Remind her of quince", after="1d", key="hers")
        alpha.model.will(reminder, use("remember", text="Ann asked for a reminder"), reply("Noted."), say(""))
        discord.say(dm, "My word is quince.", by=ann)
        discord.wait_for("Noted.", dm)
        alpha.wait_idle()
        discord.command(alpha.channel, "alpha", "pause").acknowledged()
        discord.say(dm, "This one waits.", by=ann)
        discord.wait_for("I was paused", dm)

    alpha.start().control("unpause")
    hers = alpha.model.wait_for("This one waits.").text
    assert "My word is quince." in hers and "medlar" not in hers
    alpha.wait_idle()
    first, search = alpha.model.count, f"grep -rahi 'q[u]ince' {team.paths.state}"
    alpha.model.will(
        use("Bash", command=search), use("schedule_list"), use("recall", query="word"), say("Done.")
    )
    alpha.ask("Look around.")
    assert "medlar" in alpha.model.requests[first].text and "quince" not in alpha.model.requests[-1].text

    [archive] = alpha.dirs.old_transcripts.iterdir()
    with tarfile.open(archive) as kept:
        whole = b"".join(kept.extractfile(member).read() for member in kept if member.isfile())
    assert b"My word is quince." in whole and b"medlar" in whole
    assert [(found["key"], found["audience"]) for found in alpha.control("schedules")] == [("hers", dm)]
    assert "written in a private chat: m" in team.ctl("doctor", "alpha").stdout
