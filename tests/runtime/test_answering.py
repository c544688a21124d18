"""An answer is posted once, however its turn was split or cut off."""

import json

from counsel.testing import Gate, reply, say, until, use


def cut_off_after(agent, answer):
    agent.model.will(reply(answer), gate := Gate())
    agent.hear("Restart nginx.")
    gate.wait()
    agent.stop()


def test_text_ahead_of_a_last_tool_call_is_posted(alpha):
    alpha.model.will(say("The train leaves at 14:05.") + use("remember", text="Trains."), say("Noted."))
    assert alpha.ask("When?").text == "The train leaves at 14:05.\n\nNoted."


def test_a_silence_marker_is_neither_posted_nor_apologised_for(alpha):
    alpha.model.will(say("NO_REPLY"))
    alpha.hear("Off to lunch.")
    alpha.model.wait_for("Off to lunch.")
    alpha.wait_idle()
    assert alpha.posts() == []


def test_a_second_try_withholds_only_what_is_exactly_the_same(alpha):
    cut_off_after(alpha, "The tests pass.")
    alpha.model.will(reply("The tests pass."), reply("The tests fail."), say("Done."))
    alpha.start().wait_idle()
    assert alpha.said() == ["The tests pass.", "The tests fail."]
    assert "send it once more" in alpha.model.requests[-2].results[0]


def test_words_ahead_of_a_tool_call_come_as_thinking_and_are_posted(alpha):
    alpha.model.will(say("The volume is full.") + use("Bash", command="true"), say("Noted."))
    assert alpha.ask("Why did it fail?").text == "The volume is full.\n\nNoted."
    assert '"thinking": "The volume is full."' in json.dumps(alpha.model.requests[-1].body)


def test_a_new_message_gets_its_answer_even_in_the_words_of_an_earlier_one(alpha):
    cut_off_after(alpha, "Done.")
    alpha.hear("Now clear the cache.")
    alpha.model.will(reply("Done."), say(""))
    alpha.start().wait_idle()
    assert (alpha.said(), alpha.notices()) == (["Done.", "Done."], [])


def test_a_repeat_stays_withheld_when_the_new_messages_task_waits_for_its_thread(team, discord):
    alpha, _ = team.add("alpha"), team.add("beta")
    cut_off_after(alpha.start(), "Done.")
    alpha.hear("Now have beta clear the cache.")
    discord.fail("POST", "/channels/*/threads", 503, times=1000)
    alpha.model.will(reply("Done."), use("delegate", to="beta", task="Clear the cache."), say(""))
    requests = alpha.model.count
    alpha.start()
    until(lambda: alpha.model.count >= requests + 3)
    alpha.wait_idle()
    assert alpha.said(alpha.channel) == ["Done."]


def test_a_repeat_stays_withheld_when_the_new_message_was_dealt_with_in_another_chat(alpha, discord):
    ops = discord.add_channel("ops")
    cut_off_after(alpha, "Done.")
    alpha.hear("Now tell ops.")
    alpha.model.will(reply("Done."), use("reply", chat_id=ops, text="nginx is back."), say(""))
    alpha.start().wait_idle()
    assert sorted(post.text for post in alpha.posts()) == ["Done.", "nginx is back."]
