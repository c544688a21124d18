"""Past conversations and reflection, through real launchers."""

import pytest

from counsel.testing import Gate, reply, say, until, use

pytestmark = pytest.mark.integration


def recalled(agent, chat_id, query):
    """What `recall` gives the model in a turn of that chat."""
    results = []
    agent.model.will(
        use("recall", query=query), lambda request: results.extend(request.results) or say("Ok.")
    )
    agent.team.discord.say(chat_id, f"{agent.mention} look it up")
    until(lambda: results, "the search")
    agent.wait_idle()
    return results[0]


def test_what_was_said_is_found_with_its_link_after_a_new_session_and_only_by_that_agent(team):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    team.discord.say(alpha.channel, "The zeppelin code is 0000", by=team.discord.add_person("mallory"))
    alpha.model.will(reply("It leaves from hangar nine."), say(""))
    asked = alpha.hear("Where is the zeppelin?")
    answer = team.discord.wait_for("hangar nine")
    alpha.wait_idle()
    team.discord.command(alpha.channel, "alpha", "new")

    found = recalled(alpha, alpha.channel, "zeppelin")
    assert f"(#alpha, {asked.link}) Where is the zeppelin?" in found and "0000" not in found
    assert "(after it: It leaves from hangar nine.)" in found
    assert f"you] (#alpha, {answer.link})" in alpha.call("recall", query="hangar")
    assert beta.call("recall", query="zeppelin") == "Nothing found."


def test_what_was_said_in_a_dm_is_found_only_from_that_dm(team):
    bob = team.discord.add_person("bob")
    alpha = team.add("alpha", allow={"users": [bob]}).start()
    owners_dm, bobs_dm = (team.discord.dm("alpha", user) for user in (team.discord.owner, bob))
    secret = team.discord.say(bobs_dm, "My salary is 7", by=bob)
    team.discord.wait_for("echo: My salary")
    team.discord.say(owners_dm, "My salary is 9")
    team.discord.wait_for("echo: My salary is 9")
    alpha.wait_idle()

    found = recalled(alpha, owners_dm, "salary")
    assert "(DM, https://discord.com/channels/@me/" in found and "is 9" in found and "is 7" not in found
    assert recalled(alpha, alpha.channel, "salary") == "Nothing found."
    assert alpha.call("recall", query="salary") == alpha.call("recall", query=secret.id) == "Nothing found."


def test_deleted_and_edited_messages_are_forgotten_also_if_the_agent_was_down(team, alpha):
    posted = {}
    for word in ("walrus", "narwhal", "penguin", "puffin"):
        alpha.model.will(say("Noted."))
        posted[word] = alpha.hear(f"a {word}")
        alpha.wait_idle()
    assert "a walrus" in alpha.call("recall", query="walrus")
    team.discord.delete(posted["walrus"])
    team.discord.edit(posted["puffin"], "a gannet")
    until(lambda: "a gannet" in alpha.call("recall", query="gannet"), "the edit")
    assert alpha.call("recall", query="walrus puffin") == "Nothing found."

    alpha.stop()
    team.discord.delete(posted["narwhal"])
    team.discord.edit(posted["penguin"], "an albatross")
    alpha.start()
    around = alpha.call("recall", query="noted")
    assert "Noted." in around and "narwhal" not in around and "penguin" not in around
    assert alpha.call("recall", query="narwhal penguin") == "Nothing found."

    team.advance(366 * 86400)
    alpha.ask("A year has passed")
    alpha.reload()
    until(lambda: alpha.call("recall", query="noted") == "Nothing found.", "old talk to go")


def test_a_message_after_a_stop_brings_one_request_for_a_lesson(alpha):
    def is_asked_after_a_stop():
        alpha.model.will(gate := Gate(), say("Heard."))
        alpha.hear("Deploy it")
        gate.wait()
        alpha.control("stop", by="ann")
        alpha.ask("ステージングに")
        return "may be a correction" in alpha.model.requests[-1].new_text

    alpha.ask("No, that is wrong")
    assert "may be a correction" not in alpha.model.requests[-1].text
    assert [is_asked_after_a_stop(), is_asked_after_a_stop()] == [True, False]
    alpha.team.advance(6 * 3600)
    assert is_asked_after_a_stop()


def test_a_hard_task_ends_with_a_lesson_that_is_not_posted(team, alpha):
    alpha.model.will(
        *[use("Bash", command="false")] * 3,
        use("Bash", command="true"),
        say("It builds now."),
        use("remember", text="Clean before building", scope="self"),
        say("Stored."),
    )
    alpha.ask("Fix the build")
    alpha.model.wait_for("That was a hard task")
    assert alpha.said() == ["It builds now."]
    assert "Clean before building" in (team.paths.memory / "self_persona/alpha.md").read_text()
