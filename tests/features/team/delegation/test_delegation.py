"""A task's way there and back, between real launchers."""

from zoneinfo import ZoneInfo

import pytest

from counsel.core.errors import CounselError
from counsel.features.team.delegation.protocol import parse_deadline, thread_name
from counsel.testing import Gate, say, until, use

NOW, BERLIN = 1_800_000_000, ZoneInfo("Europe/Berlin")  # 2027-01-15 09:00 there


@pytest.mark.parametrize("text", ["2h", "in 2 hours", "2027-01-15T11:00", "2027-01-15T10:00:00Z"])
def test_a_deadline_is_a_duration_or_a_time(text):
    assert parse_deadline(text, NOW, BERLIN) == NOW + 7200


@pytest.mark.parametrize("text", ["soon", "0", "30", "31d", "2020-01-01", "0001-01-01"])
def test_a_deadline_that_is_unclear_past_or_far_off_is_refused(text):
    with pytest.raises(CounselError, match="like 30m"):
        parse_deadline(text, NOW, BERLIN)


def test_a_thread_is_named_after_the_first_line_within_discords_limit():
    assert thread_name("beta", "Fix  it\nall of it") == "beta: Fix it"
    assert len(thread_name("beta", "x" * 500)) == 100


def outcome(agent, state):
    return agent.model.wait_for(f'task_state="{state}"').envelopes[0]


def test_a_result_wakes_the_asker_where_the_work_began_after_both_restarted(team, discord):
    team.configure(team_chats=[discord.owner])
    lead, worker = team.add("lead", listen="all"), team.add("worker", threads="separate")
    lead.start()
    worker.start().stop()
    task = "Count the words\n" + "\n".join(f"word {number} for @lead" for number in range(200))
    lead.model.will(*[use("delegate", to="@Worker", task=task, deadline="2h")] * 2, say("Asked."))
    discord.say(dm := discord.dm("lead"), "have them counted")
    discord.wait_for("Asked.", dm)
    [open_task] = lead.status()["tasks"]
    assert (open_task["direction"], open_task["teammate"], open_task["chat_id"]) == ("to", "worker", dm)
    lead.wait_idle()
    lead.stop()

    result = "\n".join(f"finding {number}" for number in range(300))
    worker.model.will(gate := Gate(say(result)), say("NO_REPLY"))  # it calls neither reply nor finish_task
    worker.start()
    gate.wait()
    assert worker.model.requests[0].envelopes[0]["text"].endswith(task)
    assert [(t["direction"], t["teammate"]) for t in worker.status()["tasks"]] == [("from", "lead")]
    gate.open()
    discord.wait_for("Task done", open_task["thread_id"])
    assert ["your task is still open" in request.new_text for request in worker.model.requests] == [
        False,
        True,
    ]
    worker.restart()

    team.advance(3 * 3600)  # the result came in time, though the asker hears of it late
    lead.model.will(say("There are 300."))
    lead.start()
    envelope = outcome(lead, "done")
    assert (envelope["chat_id"], envelope["user"]) == (dm, "BOT:worker")
    assert envelope["text"].startswith(result)
    discord.wait_for("There are 300.", dm)
    lead.wait_idle()
    assert (lead.status()["tasks"], worker.status()["tasks"], lead.model.count) == ([], [], 4)


@pytest.mark.integration
def test_a_refusal_a_result_a_dropped_task_and_a_missed_deadline_each_wake_the_asker_once(team, discord):
    lead, worker = team.add("lead"), team.add("worker")
    lead.model.default = say("Noted.")
    team.start()

    worker.model.will(use("decline_task", reason="That would lose data."), say("Declined."))
    lead.call("delegate", to="worker", task="Drop the table")
    assert "That would lose data." in outcome(lead, "declined")["text"]
    worker.wait_idle()

    worker.model.will(use("finish_task", result="It is 42."), say("Done."))
    lead.call("delegate", to=worker.mention, task="Find the answer")
    assert outcome(lead, "done")["text"] == "✅ Task done, @lead\nIt is 42."

    worker.wait_idle()
    worker.control("pause", by="a test")
    lead.call("delegate", to="worker", task="Held, then dropped")
    assert "paused" in outcome(lead, "held")["text"]
    lead.wait_idle()
    worker.control("queue_drop", key="all")
    assert "dropped by an operator" in outcome(lead, "failed")["text"]

    lead.call("delegate", to="worker", task="Held, then late", deadline="10m")
    thread = lead.status()["tasks"][0]["thread_id"]
    notice = discord.wait_for("I was paused", thread)
    until(lambda: lead.control("tasks")[0]["state"] == "held")
    lead.wait_idle()
    team.advance(601)
    assert outcome(lead, "overdue")["chat_id"] == lead.channel
    lead.wait_idle()
    worker.model.will(use("finish_task", result="Better late."), say("Done."))
    discord.click(notice, "Resume")
    lead.model.wait_for("Better late.")
    lead.wait_idle()
    in_channel = [post for post in lead.posts() if post.chat_id == lead.channel and not post.is_notice]
    assert [post.text for post in in_channel] == ["Noted."] * 7


def test_a_task_is_refused_with_a_next_step_and_a_bot_on_another_host_can_take_one(team, discord):
    lead = team.add("lead").start()
    with pytest.raises(CounselError, match="no tool delegate"):
        lead.call("delegate", to="worker", task="x")
    team.add("worker")
    lead.reload()
    for arguments, advice in [
        ({"to": "wroker", "task": "x"}, "Did you mean worker"),
        ({"to": "lead", "task": "x"}, "Choose from: worker"),
        ({"to": "worker", "task": " "}, "1 to 12000 characters"),
        ({"to": "worker", "task": "x", "deadline": "soon"}, "like 30m"),
    ]:
        with pytest.raises(CounselError, match=advice):
            lead.call("delegate", **arguments)

    remote, impostor = (discord.add_person(name, is_bot=True) for name in ("remote", "impostor"))
    lead.configure(teammates={"remote": remote, "impostor": impostor})
    lead.reload()
    lead.call("delegate", to="remote", task="Measure it")
    opening = discord.wait_for("\nMeasure it")
    assert opening.pinged == [remote]
    discord.say(opening.chat_id, "It is 9 metres.", by=impostor)
    discord.say(opening.chat_id, "It is 4 metres.", by=remote)
    discord.say(opening.chat_id, f"✅ Task done, {lead.mention}", by=remote)
    assert outcome(lead, "done")["text"] == "It is 4 metres.\n✅ Task done, @lead"

    discord.deny(
        lead.channel, lead.id, "create_public_threads" if team.platform == "discord" else "send_messages"
    )
    with pytest.raises(CounselError, match="No thread could be opened"):
        lead.call("delegate", to="worker", task="x")
    discord.deny(lead.channel, remote, "view_channel")
    lead.wait_idle()
    with pytest.raises(CounselError, match="cannot see"):
        lead.call("delegate", to="remote", task="x")
    assert lead.status()["tasks"] == []
