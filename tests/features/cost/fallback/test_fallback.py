import pytest

from counsel.testing import Gate, fail, say, use

pytestmark = pytest.mark.integration

LIMIT = fail(429, "rate_limit_error", headers={"retry-after": "600"})


@pytest.mark.parametrize("fault", [fail(529, "overloaded_error"), LIMIT], ids=["overload", "limit"])
def test_the_fallback_model_takes_over_with_one_notice_and_hands_back(team, discord, fault):
    alpha = team.add("alpha", model="opus", fallback_model="haiku", effort="low").start()
    alpha.model.default = lambda request: say("haiku") if "haiku" in request.body["model"] else fault
    alpha.hear("one")
    discord.wait_for("takes over")
    alpha.wait_idle()
    alpha.ask("two")
    assert (alpha.said(), len(alpha.notices())) == (["haiku", "haiku"], 1)

    alpha.model.default = lambda request: say(request.body["model"])
    team.advance(16 * 60)
    assert "opus" in alpha.ask("three").text
    assert alpha.model.requests[-1].body["output_config"]["effort"] == "low"


def test_when_both_models_fail_it_is_an_outage_and_nothing_is_lost(team, discord):
    alpha = team.add("alpha", model="opus", fallback_model="haiku").start()
    alpha.model.default = fail(529, "overloaded_error")
    alpha.hear("one")
    discord.wait_for("overloaded or failing")
    alpha.model.default = say("back")
    discord.wait_for("back")
    assert len(alpha.notices()) == 2


def test_each_conversation_that_meets_the_limit_goes_on_with_the_fallback_model(team, discord):
    alpha = team.add("alpha", model="opus", fallback_model="haiku", threads="separate").start()
    thread = discord.add_thread(alpha.channel, "aside")
    alpha.model.will(gate := Gate(LIMIT))
    alpha.model.default = lambda request: say("done") if "haiku" in request.body["model"] else LIMIT
    discord.say(thread, "one")
    gate.wait()
    alpha.hear("two")
    discord.wait_for("done", alpha.channel)
    gate.open()
    discord.wait_for("done", thread)
    assert len(alpha.notices()) == 1


def test_a_session_with_background_work_keeps_its_model_and_waits(team, discord):
    alpha = team.add("alpha", model="opus", fallback_model="haiku").start()
    alpha.model.will(use("Bash", command="sleep 1000", run_in_background=True))
    alpha.model.default = LIMIT
    alpha.hear("one")
    discord.wait_for("rate or usage limit")
    assert (alpha.model.count, len(alpha.notices())) == (2, 1)
