import json
from contextlib import closing

import pytest

from counsel.features.team.teamwork.bot_turns import RESULTS_PER_TURN, Count
from counsel.store.database import Database
from counsel.testing import say, until, use


def taken(count, tasks, most=12):
    """How many of these results are let through."""
    for number, task in enumerate(tasks):
        if not count.allows(task, most):
            return number
        count = count.after_bot_turn(task)
    return len(tasks)


def test_new_results_are_progress_and_a_repeated_task_or_endless_new_ones_are_a_loop():
    assert taken(Count(), [None] * 99) == 12
    assert taken(Count(), ["same"] * 99) == 13
    assert taken(Count(), list(map(str, range(99)))) == 12 * RESULTS_PER_TURN
    count = Count()
    for _issue in range(30):
        count = count.after_new_work()
    assert (taken(count, ["same"] * 30), taken(count, [None] * 99)) == (30, 12)


@pytest.mark.integration
def test_finished_tasks_pass_the_cap_on_both_sides_and_a_circle_of_tasks_is_held(team, discord):
    lead, worker = team.add("lead", max_bot_turns=1), team.add("worker", max_bot_turns=1)
    lead.model.default = say("Noted.")
    worker.model.default = lambda r: use("finish_task", result="It is 42.") if r.envelopes else say("Done.")
    team.start()
    for number in range(1, 4):
        lead.call("delegate", to="worker", task=f"Fix issue {number}")
        until(lambda number=number: lead.said(lead.channel).count("Noted.") == number)
    results = ["It is 42."] * 3
    until(lambda: [task.get("result") for task in json.loads(lead.call("team_status"))["tasks"]] == results)
    assert not any("holding" in text for text in lead.notices() + worker.notices())

    for agent, other in ((lead, "worker"), (worker, "lead")):
        agent.model.default = lambda r, other=other: (
            use("delegate", to=other, task=f"Yours, from {r.chat_id}") if r.envelopes else say("Passed on.")
        )
    lead.call("delegate", to="worker", task="Round and round")
    discord.wait_for("holding their messages")
    assert len(lead.status()["tasks"]) <= 6


def test_the_one_count_of_an_earlier_version_still_holds_its_chat(team, discord):
    bot = discord.add_person("other", is_bot=True)
    alpha = team.add("alpha", allow={"bots": [bot]}).start()
    alpha.stop()
    with closing(Database(alpha.dirs.database)) as db:
        db.execute("DROP TABLE bot_turns")
        db.execute("DELETE FROM versions WHERE owner = 'teamwork'")
        db.put("bot_turns", {"turns": 12, "round": 3, "chat_id": alpha.channel})
    alpha.start().hear(f"{alpha.mention} once more", by=bot)
    assert discord.wait_for("holding their messages").buttons == {"Continue": "bot-turns:3"}
    assert alpha.status()["bot_turns"] == 12
