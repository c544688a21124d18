"""A task that a person answers from an attached terminal."""

import pytest

from counsel.testing import say, until


@pytest.mark.integration
def test_a_reply_or_finish_task_from_a_terminal_ends_the_task(team, attach):
    lead, worker = team.add("lead"), team.add("worker")
    lead.model.default = say("Noted.")
    team.start()
    terminal = attach(worker)
    lead.call("delegate", to="worker", task="Count them")
    terminal.call("reply", chat_id=terminal.wait_for("Count them")["meta"]["chat_id"], text="There are 7.")
    assert lead.model.wait_for("There are 7.").envelopes[0]["task_state"] == "done"

    lead.call("delegate", to="worker", task="Weigh them")
    terminal.wait_for("Weigh them")
    terminal.call("finish_task", result="They weigh 3 kg.")
    assert lead.model.wait_for("3 kg").envelopes[0]["task_state"] == "done"
    until(lambda: worker.status()["channel"]["unanswered"] == 0)
    assert (worker.status()["tasks"], worker.model.count) == ([], 0)
