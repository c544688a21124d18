"""What is confirmed survives a power cut, and what is begun survives an outage."""

import os
import shutil

import pytest

from counsel.testing import Gate, say, until, use


def keep_what_is_synced():
    sync = os.fdatasync

    def copying(file):
        path = os.readlink(f"/proc/self/fd/{file}")
        shutil.copyfile(path, f"{path}.draft")
        os.replace(f"{path}.draft", f"{path}.synced")
        sync(file)

    os.fdatasync = copying


def cut_power(agent):
    """So short a run has no checkpoint, so only the log has changed."""
    agent.kill()
    os.unlink(f"{agent.dirs.database}-shm")
    shutil.copyfile(f"{agent.dirs.database}-wal.synced", f"{agent.dirs.database}-wal")
    agent.start()


def test_a_schedule_a_pause_and_an_answer_survive_a_power_cut(team):
    team.prepare = keep_what_is_synced
    alpha = team.add("alpha").start()
    alpha.call("schedule_create", prompt="Water the plants", after="1d")
    cut_power(alpha)
    assert "Water the plants" in alpha.call("schedule_list")

    alpha.model.will(say("Answered."))
    alpha.hear("hi")
    team.discord.wait_for("Answered.")
    cut_power(alpha)
    alpha.wait_idle()
    assert alpha.said() == ["Answered."]

    assert team.discord.command(alpha.channel, "alpha", "pause").text
    cut_power(alpha)
    assert alpha.status()["paused"]


def test_a_turn_whose_answer_was_complete_is_not_run_again(team):
    alpha = team.add("alpha").start()
    failing = use("Bash", command="false")
    alpha.model.will(failing, failing, failing, use("Bash", command="true"), say("It works."), gate := Gate())
    alpha.hear("Mend it")
    gate.wait()  # the Stop hook has asked for a lesson
    alpha.kill()
    count = alpha.model.count
    alpha.start().wait_idle()
    assert (alpha.said(), alpha.model.count) == (["It works."], count)


@pytest.mark.parametrize("status", [503, None], ids=["refused", "answer lost"])
def test_a_task_that_is_given_during_an_outage_arrives_once(team, status):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    team.discord.fail("POST", "/channels/*/threads", status, bot="alpha")
    alpha.call("delegate", to="beta", task="Count the invoices")
    alpha.restart()
    beta.model.wait_for("Count the invoices")
    assert (
        len([post for post in alpha.posts() if "Count the invoices" in post.text and "📋" in post.text]) == 1
    )


def test_work_moves_to_its_thread_once_discord_is_back(team, alpha):
    team.discord.fail("POST", "/channels/*/threads", 503, bot="alpha")
    alpha.model.will(use("open_thread", title="Audit"), say("NO_REPLY"), say("Audited."))
    alpha.hear("Audit the books")
    until(lambda: "Audited." in alpha.said())
    assert "the connection is back" in alpha.model.requests[1].results[0]
    assert alpha.said(alpha.channel) == []
