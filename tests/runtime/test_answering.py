"""An answer is posted once, however its turn was split or cut off."""

from counsel.testing import Gate, reply, say, use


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


def test_a_second_try_that_rewords_its_answer_does_not_post_it_again(alpha):
    cut_off_after(alpha, "I have restarted nginx.")
    alpha.model.will(reply("nginx is restarted."), say("Done."))
    alpha.start().wait_idle()
    assert alpha.said() == ["I have restarted nginx."]
    assert "send it once more" in alpha.model.requests[-1].results[0]


def test_a_new_message_gets_its_answer_even_in_the_words_of_an_earlier_one(alpha):
    cut_off_after(alpha, "Done.")
    alpha.hear("Now clear the cache.")
    alpha.model.will(reply("Done."), say(""))
    alpha.start().wait_idle()
    assert (alpha.said(), alpha.notices()) == (["Done.", "Done."], [])


def test_a_repeat_stays_withheld_when_the_new_message_was_dealt_with_in_another_chat(alpha, discord):
    ops = discord.add_channel("ops")
    cut_off_after(alpha, "Done.")
    alpha.hear("Now tell ops.")
    alpha.model.will(reply("Done."), use("reply", chat_id=ops, text="nginx is back."), say(""))
    alpha.start().wait_idle()
    assert sorted(post.text for post in alpha.posts()) == ["Done.", "nginx is back."]
