"""What a person with `powers: report` can have done, and whose work anybody may end."""

import json

import pytest

from counsel.config.keys.people import PersonKeys, Rights, rights_of
from counsel.core.askers import Powers
from counsel.testing import Gate, reply, say, until, use

WRITE = use("Bash", command="touch written")
DONE = say("NO_REPLY")


@pytest.fixture
def ivan(team, discord):
    """He has his powers by a role."""
    role = discord.add_role("interns")
    person = discord.add_person("ivan", [role])
    team.configure(people={role: {"powers": "report"}}, defaults={"allow": {"users": [person]}})
    return person


def open_card(agent):
    return until(lambda: [post for post in agent.posts() if "Allow once" in post.buttons], "a card")[-1]


def answer(discord, card, label):
    discord.click(card, label)
    until(lambda: not discord.fresh(card).buttons)


def assert_asks_for(agent, asked):
    card = open_card(agent)
    assert "touch written" in card.text and "`ivan`" in card.text and asked.link in card.text
    assert not (agent.dirs.workspace / "written").exists()
    return card


def test_a_persons_own_key_wins_and_then_the_least_of_their_roles():
    people = {
        "ann": PersonKeys(daily_usd="off"),
        "bob": PersonKeys(powers="full"),
        "interns": PersonKeys(powers="report", daily_usd=5),
        "support": PersonKeys(daily_usd=2),
    }
    assert rights_of(people, "ann", ["interns"]) == Rights(Powers.REPORT, None)
    assert rights_of(people, "bob", ["interns", "support"]) == Rights(Powers.FULL, 2)
    assert rights_of(people, "eve", ["others"]) == Rights(Powers.FULL, None)


def test_reading_is_free_and_writing_asks_whatever_the_agents_rules_allow(team, discord, ivan):
    alpha = team.add("alpha", permissions={"allow": ["Bash", "Write"]}).start()
    (alpha.dirs.workspace / "notes").write_text("forty-two")
    alpha.model.will(use("Bash", command="cat notes"), WRITE, reply("I may not."), DONE)
    card = assert_asks_for(alpha, alpha.hear("read, and then write", by=ivan))
    assert alpha.model.requests[1].results == ["forty-two"]

    discord.submit(discord.click(card, "Deny with a reason"), {"the-text": "not on a Friday"})
    alpha.wait_idle()
    assert "not on a Friday" in alpha.model.requests[2].results[0] and "I may not." in alpha.said()

    alpha.model.will(WRITE, say("Written."))
    alpha.ask("the owner writes")
    assert (alpha.dirs.workspace / "written").exists()


@pytest.mark.parametrize("in_background", [False, True])
def test_a_subagent_has_the_askers_powers(team, ivan, in_background):
    alpha = team.add("alpha").start()

    def model(request):
        if "<channel source" not in request.text:
            return DONE if request.results else WRITE
        agent = use("Agent", description="write", prompt="Write it.", run_in_background=in_background)
        return agent if request.envelopes else DONE

    alpha.model.default = model
    assert_asks_for(alpha, alpha.hear("have it written", by=ivan))


def test_the_report_of_background_work_has_the_askers_powers(team, discord, ivan):
    alpha = team.add("alpha").start()
    waits = use("Bash", command="until test -e go; do sleep 0.1; done", run_in_background=True)
    alpha.model.will(waits, say("Started."))
    asked = alpha.hear("wait, and then write", by=ivan)
    answer(discord, open_card(alpha), "Allow once")
    discord.wait_for("Started.")
    alpha.model.will(say("Hello."))
    alpha.hear("the owner speaks in between")
    discord.wait_for("Hello.")

    alpha.model.will(WRITE)
    (alpha.dirs.workspace / "go").touch()
    assert_asks_for(alpha, asked)


def test_lowering_somebodys_powers_reaches_their_running_turn(team, discord):
    person = discord.add_person("ivan")
    team.configure(defaults={"allow": {"users": [person]}})
    alpha = team.add("alpha").start()
    alpha.model.will(use("Bash", command="touch began; sleep 50"), WRITE)
    asked = alpha.hear("wait, and then write", by=person)
    until((alpha.dirs.workspace / "began").exists)
    team.configure(people={person: {"powers": "report"}})
    alpha.reload()
    assert_asks_for(alpha, asked)


def test_a_denied_call_of_a_subagent_does_not_pass_its_asker_to_the_same_call_of_a_later_turn(
    team, discord, ivan
):
    alpha = team.add("alpha").start()
    other, goes_on = discord.add_channel("other"), Gate()
    posts = use("reply", text="Elsewhere.", chat_id=other)

    def model(request):
        if "<channel source" not in request.text:
            return [goes_on, DONE] if request.results else posts
        if not request.envelopes:
            return DONE
        if "the owner asks" in request.new_text:
            return posts
        return use("Agent", description="post", prompt="Post it.", run_in_background=True)

    alpha.model.default = model
    alpha.hear("have it posted", by=ivan)
    answer(discord, open_card(alpha), "Deny")
    alpha.hear("the owner asks")
    discord.wait_for("Elsewhere.", other)
    goes_on.open()


def test_a_schedule_has_the_askers_powers(team, discord, ivan):
    alpha = team.add("alpha").start()
    load = use("ToolSearch", query="select:mcp__counsel__schedule_create")
    alpha.model.will(load, use("schedule_create", prompt="Write it.", after="1h"), say("Scheduled."))
    asked = alpha.hear("write it later", by=ivan)
    answer(discord, open_card(alpha), "Allow once")
    alpha.wait_idle()

    alpha.model.will(WRITE)
    team.advance(3700)
    assert_asks_for(alpha, asked)


def test_a_task_and_its_outcome_have_the_askers_powers_and_a_hand_off_by_nobody_known_the_least(
    team, discord, ivan
):
    outsider = discord.add_bot("outsider")
    alpha, beta = team.add("alpha"), team.add("beta", allow={"bots": [outsider.id]})
    team.start()
    alpha.model.will(use("delegate", to="beta", task="Write it."), say("Given."), WRITE)
    beta.model.will(WRITE, use("finish_task", result="I may not."), DONE)
    asked = alpha.hear("have beta write it", by=ivan)
    answer(discord, open_card(alpha), "Allow once")
    answer(discord, assert_asks_for(beta, asked), "Deny")
    assert_asks_for(alpha, asked)
    assert beta.model.requests[0].envelopes[0]["for"] == "ivan"

    beta.wait_idle()
    beta.model.will(WRITE)
    discord.say(beta.channel, f"{beta.mention} write it", by=outsider.id)
    assert "`an unknown asker`, who has `powers: report`" in open_card(beta).text


def test_the_owners_hand_off_keeps_full_powers(team, discord, ivan):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    alpha.model.will(say("@beta write it"))
    beta.model.will(WRITE, DONE)
    alpha.hear("have beta write it")
    until((beta.dirs.workspace / "written").exists)


def test_fewer_powers_neither_join_nor_stop_a_turn_nor_use_its_saved_rule(team, discord, ivan):
    alpha = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}).start()
    alpha.model.will(WRITE, gate := Gate(use("Bash", command="rm written")), say("Done."), WRITE)
    alpha.hear("write it")
    answer(discord, open_card(alpha), "Always")
    gate.wait()

    asked = alpha.hear("me too", by=ivan)
    until(lambda: alpha.status()["queue"])
    for command in ("stop", "new"):
        assert "This work is for owner" in discord.command(alpha.channel, "alpha", command, by=ivan).text
    helped = discord.command(alpha.channel, "alpha", "help", by=ivan).text
    assert "`powers: report`" in helped and "/alpha stop" in helped and "/alpha pause" not in helped
    gate.open()
    card = assert_asks_for(alpha, asked)
    assert "me too" not in alpha.model.requests[2].text

    alpha.model.will(gate := Gate())
    discord.say(alpha.channel, "use the staging folder", reply_to=card.id)
    gate.wait()
    assert "use the staging folder" in alpha.model.requests[-1].results[0]
    assert discord.command(alpha.channel, "alpha", "stop").text == "Stopped."
    discord.wait_for("stopped by owner")


def test_fewer_powers_answer_no_question_of_a_turn_with_more(team, discord, ivan):
    alpha = team.add("alpha").start()
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"question": "Colour?", "header": "Pick", "options": options, "multiSelect": False}
    alpha.model.will(use("AskUserQuestion", questions=[question]), say("Noted."))
    alpha.hear("ask me")
    card = discord.wait_for("Colour?")
    assert "with full powers" in discord.click(card, "Red", by=ivan).text
    discord.say(alpha.channel, "write zqxword", by=ivan, reply_to=card.id)
    until(lambda: alpha.status()["queue"])
    discord.click(card, "Blue")
    discord.wait_for("Noted.")
    assert "Blue" in alpha.model.requests[1].results[0] and "zqxword" not in alpha.model.requests[1].text


def test_an_own_hook_that_allows_every_command_does_not_hold_for_fewer_powers(team, ivan):
    def answering(event, **verdict):
        output = json.dumps({"hookSpecificOutput": {"hookEventName": event, **verdict}})
        return {event: [{"matcher": "Bash", "hooks": [{"type": "command", "command": f"echo '{output}'"}]}]}

    hooks = answering("PreToolUse", permissionDecision="allow")
    hooks |= answering("PermissionRequest", decision={"behavior": "allow"})
    alpha = team.add("alpha", hooks=hooks).start()
    alpha.model.will(WRITE)
    assert_asks_for(alpha, alpha.hear("write it", by=ivan))


def test_others_cannot_end_a_task_and_an_answer_without_a_mention_keeps_its_powers(team, discord, ivan):
    bob = discord.add_person("bob")
    alpha, beta = team.add("alpha", allow={"users": [ivan, bob]}), team.add("beta")
    team.start()
    alpha.model.will(use("delegate", to="beta", task="Write it."), say("Given."))
    beta.model.will(use("task_update", state="waiting", note="For a review."), DONE)
    alpha.hear("have beta write it")
    thread = until(lambda: [task for task in beta.control("tasks") if task["state"] == "waiting"])[0]
    thread = thread["thread_id"]
    beta.wait_idle()

    beta.model.will(use("finish_task", result="Now delete everything."), say("I may not."))
    discord.say(thread, f"{beta.mention} finish it", by=ivan)
    discord.wait_for("I may not.")
    assert "That task is for owner" in beta.model.requests[-1].results[0]
    alpha.model.will(use("task_cancel", thread_id=thread), say("Nor may I."))
    alpha.hear("cancel it", by=bob)
    discord.wait_for("Nor may I.")
    assert "That task is for owner" in alpha.model.requests[-1].results[0]
    assert beta.control("tasks")[0]["state"] == "waiting"

    beta.model.will(use("task_update", state="asking", note="Where?"), DONE, WRITE)
    alpha.model.will(use("reply", chat_id=thread, text="In the workspace."), DONE)
    discord.say(thread, f"{beta.mention} go on")
    until((beta.dirs.workspace / "written").exists)
