"""A task ends when its worker says so, and the asker hears of whatever stands in its way."""

import pytest

from counsel.core.errors import CounselError
from counsel.features.team.delegation import protocol
from counsel.features.team.delegation.endings import Next, after_turn
from counsel.testing import Gate, reply, say, until, use
from counsel.testing.processes import descendants, is_alive
from tests.platforms import command

slow = pytest.mark.integration
SERVER = use("Bash", command="sleep 600", run_in_background=True)


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ("", Next.ASK_NOW),
        ("was_asked", Next.FINISH),
        ("by_terminal", Next.FINISH),
        ("has_background_work", Next.ASK_LATER),
        ("has_background_work was_asked", Next.ASK_LATER),
        ("is_pending was_asked", Next.STAY_OPEN),
        ("is_pending by_terminal", Next.STAY_OPEN),
    ],
)
def test_what_follows_a_turn_that_did_not_end_the_task(facts, expected):
    names = ("is_pending", "has_background_work", "was_asked", "by_terminal")
    assert after_turn(**{name: name in facts for name in names}) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v2 or v3?", True),
        ("**Which one?** I can do both.", True),
        ("Is it https://a.example/b?", True),
        ("用哪个\uff1f", True),
        ("See https://a.example/?q=1", False),
        ("It was `a ? b : c`.\n```\nx?\n```", False),
    ],
)
def test_a_question_is_told_by_a_mark_outside_code_and_links(text, expected):
    assert protocol.is_question(text) is expected


@pytest.fixture
def lead(team):
    lead = team.add("lead")
    lead.model.default = say("Noted.")
    return lead


@pytest.fixture
def worker(team, lead):
    worker = team.add("worker")
    worker.model.default = say("NO_REPLY")
    team.start()
    return worker


def give(lead, task="Upgrade the client", **more):
    lead.call("delegate", to="worker", task=task, **more)
    return max((task["thread_id"] for task in lead.control("tasks")), key=lambda id_: (len(id_), id_))


def heard(agent, state):
    return agent.model.wait_for(f'task_state="{state}"').envelopes[-1]


def states(*agents):
    for agent in agents:
        agent.wait_idle()
    return [task["state"] for agent in agents for task in agent.control("tasks")]


def finish(result):
    return use("finish_task", result=result), say("Done.")


def sleepers(agent):
    return until(lambda: [pid for pid, name in descendants(agent.pid).items() if name == "sleep"])


def test_a_question_to_the_asker_keeps_the_task_open_and_its_answer_needs_no_mention(lead, worker):
    worker.model.will(say("@lead v2 or v3?"), *finish("It runs on v3."))
    thread = give(lead)
    assert heard(lead, "asking")["text"].endswith("\nv2 or v3?")
    assert (states(worker, lead), worker.model.count) == (["asking", "asking"], 1)
    lead.call("reply", chat_id=thread, text="v3")
    assert heard(lead, "done")["text"] == "✅ Task done, @lead\nIt runs on v3."
    assert (states(worker, lead), worker.model.count) == (["done", "done"], 3)


@slow
def test_a_mention_on_the_way_and_a_block_wake_the_asker_without_ending_the_task(lead, worker):
    blocked = use("task_update", state="blocked", note="I lack the token.")
    worker.model.will(reply("@lead I have begun."), gate := Gate(blocked))
    give(lead)
    assert "I have begun." in heard(lead, "open")["text"]
    gate.open()
    assert "I lack the token." in heard(lead, "blocked")["text"]
    assert states(worker, lead) == ["blocked", "blocked"]


@slow
def test_a_long_question_and_a_long_result_each_arrive_whole_and_once(lead, worker):
    text = "\n".join(f"finding {number}" for number in range(400))
    worker.model.will(say(f"{text}\nShall I go on, @lead?"), *finish(f"{text}\nThat is all, {lead.mention}."))
    thread = give(lead)
    assert heard(lead, "asking")["text"].endswith(f"{text}\nShall I go on, @lead?")
    assert states(worker, lead) == ["asking", "asking"]
    lead.call("reply", chat_id=thread, text="@worker yes")
    assert heard(lead, "done")["text"].endswith(f"{text}\nThat is all, @lead.")
    assert (states(worker, lead), lead.model.count) == (["done", "done"], 2)


@slow
def test_a_task_stays_open_until_the_check_that_its_worker_scheduled_reports(team, lead, worker):
    worker.model.will(use("schedule_create", prompt="Look at CI.", after="20m"), say("CI is pending."))
    team.chat.wait_for("CI is pending.", give(lead))
    assert (states(worker, lead), worker.model.count, lead.model.count) == (["open", "open"], 2, 0)
    worker.model.will(say("CI is red."))
    team.advance(1201)
    assert heard(lead, "done")["text"].startswith("CI is pending.\nCI is red.\n")


@slow
def test_a_task_that_waits_wakes_nobody_and_shows_its_note(team, lead, worker):
    worker.model.will(use("task_update", state="waiting", note="For a review."), say("Done."))
    team.chat.wait_for("Task waiting", give(lead))
    assert (states(worker, lead), worker.model.count, lead.model.count) == (["waiting", "waiting"], 2, 0)
    assert lead.control("tasks")[0]["note"] == "For a review."


@slow
def test_a_server_that_is_left_running_does_not_keep_a_task_open(team, lead, worker):
    worker.model.will(SERVER, *finish("The preview is up."))
    give(lead)
    assert "The preview is up." in heard(lead, "done")["text"]
    worker.wait_idle()

    worker.model.will(SERVER, say("The second is up."))  # it might as well be a build, which would report
    team.chat.wait_for("The second is up.", give(lead, "Another"))
    assert states(worker) == ["open", "done"]
    team.advance(601)
    assert 'task_state="done"' in lead.model.wait_for("The second is up.").new_text
    assert len(sleepers(worker)) == 2


@slow
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_work_goes_on_after_a_restart_during_a_background_command(team, lead, worker, end):
    worker.model.will(SERVER, say("The suite runs."), *finish("I ran it again."))
    team.chat.wait_for("The suite runs.", give(lead))
    worker.wait_idle()
    getattr(worker, end)()
    worker.start().model.wait_for("cut off by a restart")
    assert "I ran it again." in heard(lead, "done")["text"]


@slow
def test_the_asker_hears_that_background_work_was_stopped_or_the_worker_removed(team, lead, worker):
    worker.model.will(SERVER, say("The suite runs."))
    team.chat.wait_for("The suite runs.", thread := give(lead))
    worker.wait_idle()
    command(team, thread, worker, "stop")
    assert "stopped by" in heard(lead, "failed")["text"]

    worker.stop()
    assert "not running" in lead.call("delegate", to="worker", task="Too late")
    assert team.ctl("remove-agent", "worker").returncode == 0
    assert 'task_state="failed"' in lead.model.wait_for("no longer on the team").new_text
    assert lead.status()["tasks"] == []


@slow
@pytest.mark.usefixtures("at_noon")
def test_the_asker_is_told_when_a_budget_holds_the_worker(team, lead, worker):
    worker.configure(budget={"daily_usd": 0.01})
    worker.reload()
    worker.model.will(say("Costly.").using(1000, 20_000))
    worker.hear("Spend it.")
    until(lambda: worker.status()["spend"]["today_usd"] > 0.01)
    worker.wait_idle()
    give(lead)
    assert "budget is used up" in heard(lead, "held")["text"]
    assert states(lead) == ["held"]
    worker.model.default = lambda r: finish("At last.")[0] if "📋" in r.new_text else say("NO_REPLY")
    worker.configure(budget={"daily_usd": 100})
    worker.reload()
    assert "At last." in heard(lead, "done")["text"]


@slow
def test_cancelling_stops_the_work_and_its_schedules_at_no_cost(team, lead, worker):
    worker.model.will(use("schedule_create", prompt="Look.", every="1h"), use("Bash", command="sleep 600"))
    thread = give(lead)
    running = sleepers(worker)
    lead.model.will(use("task_cancel", thread_id=f"<#{thread}>", reason="Not needed."), say("Called off."))
    lead.ask("Never mind.")
    until(lambda: not any(map(is_alive, running)))
    assert states(worker, lead) == ["cancelled", "cancelled"]
    assert (worker.control("schedules"), worker.model.count, lead.model.count) == ([], 2, 2)
    with pytest.raises(CounselError, match="cancelled already"):
        lead.call("task_extend", thread_id=thread, deadline="1h")
    with pytest.raises(CounselError, match="cancelled already"):
        worker.call("finish_task", result="Late.", chat_id=thread)


@slow
def test_people_list_extend_and_cancel_through_any_agent(team, discord, lead, worker):
    other = team.add("other").start()
    lead.reload()
    worker.model.will(use("task_update", state="waiting", note="For CI."), say("Done."))
    thread = give(lead, deadline="10m")
    line = (
        f"<#{thread}> · lead → worker · **waiting**"
        if team.platform == "discord"
        else "lead → worker · *waiting*"
    )
    until(lambda: line in discord.command(other.channel, "other", "tasks").text)
    team.advance(601)
    heard(lead, "overdue")
    assert "overdue" in team.ctl("tasks").stdout

    assert "now due" in team.ctl("tasks", "--extend", thread, "2h").stdout
    until(lambda: worker.control("tasks")[0]["deadline"] > team.now + 7000)
    command(team, thread, other, "tasks", extend="3d")
    until(lambda: lead.control("tasks")[0]["deadline"] > team.now + 2 * 86400)
    assert "No task has that thread" in discord.command(other.channel, "other", "tasks", cancel=True).text

    lead.wait_idle()
    lead.stop()
    assert "lead has been told" in team.ctl("tasks", "--cancel", thread).stdout
    discord.wait_for("to be cancelled", thread)
    assert "cancelled by an operator" in heard(lead.start(), "cancelled")["text"]
    until(lambda: worker.status()["tasks"] == [])
    assert team.ctl("tasks").stdout == "No task is open.\n"


def test_a_turn_that_is_run_again_does_not_give_a_finished_task_again(lead, worker):
    delegate = use("delegate", to=worker.name, task="Upgrade the client")
    worker.model.will(may_finish := Gate(finish("Upgraded.")), say(""))
    lead.model.will(delegate, cut_off := Gate(say("")))
    lead.hear("Have the client upgraded.")
    cut_off.wait()
    may_finish.open()
    until(lambda: [task["state"] for task in lead.control("tasks")] == ["done"])
    lead.kill()
    cut_off.open()

    lead.model.will(delegate, say("It is upgraded."))
    lead.start().wait_idle()
    assert [task["state"] for task in lead.control("tasks")] == ["done"]
    assert any("has this task already" in text for request in lead.model.requests for text in request.results)
