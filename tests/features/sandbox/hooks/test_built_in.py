"""Each built-in hook, shown by what the real `claude` sends to the Messages API."""

from counsel.features.team.memory.entries import new_id, stamped
from counsel.testing import Gate, fail, reply, say, until, use

ALL_OFF = dict.fromkeys(
    ["session-start", "pre-compact", "post_compact", "stop-check", "diminishing-returns", "log-compact"],
    False,
)


def fill_memory(agent):
    agent.call("remember", text="Staging is on port 5433", scope="shared")
    agent.call("remember", text="I tend to forget the changelog", scope="self")
    agent.call("remember", text="Halfway through the migration", scope="note")
    agent.call("pending_tasks", add="Send Ada the report")


def has_all_memory(request):
    return all(part in request.text for part in ("port 5433", "the changelog", "Halfway", "Ada the report"))


def compact(agent):
    """Returns the request for a summary, and the one after it."""
    before = len(agent.model.requests)
    agent.model.will(*[use("Bash", command="true")] * 3, use("Bash", command="true").using(145_000))
    agent.model.will(say("Finished."))
    agent.hear("Work on it")
    agent.model.wait_for("Work on it")
    agent.wait_idle()
    requests = agent.model.requests[before:]
    summary = next(request for request in requests if request.is_compaction)
    return summary, requests[requests.index(summary) + 1]


def test_a_session_gets_memory_once_and_again_after_a_compaction_a_sleep_and_a_kill(team):
    team.write("personas/keeper.md", "You keep the lighthouse.")
    team.write("hooks/pre-compact-notice.md", "\ufeff$agent is tidying up, for $5.\r\n")
    alpha = team.add("alpha", persona="keeper", idle_sleep="0").start()
    fill_memory(alpha)
    alpha.ask("hello")
    assert has_all_memory(alpha.model.requests[0])

    until(lambda: alpha.status()["state"] == "asleep", "sleep")
    alpha.ask("after a sleep")
    assert alpha.model.wait_for("after a sleep").text.count("port 5433") == 1

    with (team.paths.memory / "SHARED_MEMORY.md").open("a") as file:
        file.writelines(
            stamped(new_id(), "beta", "2020-01-01T00:00Z", f"Old fact {n}").source for n in range(900)
        )
    summary, after = compact(alpha)
    assert "keep all open work" in summary.new_text
    assert "hello" not in after.text and has_all_memory(after)
    assert "You keep the lighthouse." in after.system and f"chat_id is {alpha.channel}" in after.text
    assert "Old fact 899" in after.text and "Old fact 0" not in after.text
    assert "of the 901 entries of SHARED_MEMORY.md" in after.text and "condense" in after.text
    assert alpha.notices() == ["⚙️ alpha is tidying up, for $5."]

    alpha.kill()
    alpha.start().ask("after a kill")
    assert has_all_memory(alpha.model.wait_for("after a kill"))
    assert alpha.status()["compactions"] == 1 and alpha.status()["last_compaction_at"]
    assert "Compaction 1 (auto)" in alpha.log


def test_owners_are_warned_when_compactions_come_too_often(alpha):
    for _ in range(3):
        assert not [notice for notice in alpha.notices() if "within an hour" in notice]
        compact(alpha)
    assert "3 times within an hour" in alpha.notices()[-1]


def test_a_note_is_asked_for_once_when_due_and_the_answer_does_not_wait(team, alpha):
    work = use("Bash", command="true")
    alpha.model.will(work, say("Quick."))
    alpha.ask("a short job")
    team.advance(86400)
    alpha.model.will(work, say("Quick again."))
    alpha.ask("another, a day later")

    slow, noting = Gate(work), Gate(use("remember", text="Ran the long job for the owner"))
    alpha.model.will(slow, say("The answer is 42."), noting, say("I took a note."))
    alpha.hear("a long job")
    slow.wait()
    assert "session note" not in alpha.model.requests[-1].text
    team.advance(1800)
    slow.open()
    noting.wait()
    team.discord.wait_for("The answer is 42.")
    reminded, stopped = alpha.model.requests[-2:]
    assert "Then go on." in reminded.new_text and "post nothing more" in stopped.new_text
    noting.open()
    alpha.wait_idle()

    alpha.model.will(work, say("Quick once more."))
    alpha.ask("a last job")
    assert alpha.said() == ["Quick.", "Quick again.", "The answer is 42.", "Quick once more."]
    assert alpha.model.requests[-1].text.count("post nothing more") <= stopped.text.count("post nothing more")
    assert "session_notes/alpha/" in alpha.call("recall", query="long job")


def test_three_failures_in_a_row_bring_advice(alpha):
    bad, good = use("Bash", command="exit 1"), use("Bash", command="true")
    alpha.model.will(bad, bad, good, bad, bad, use("forget", id="none"), say("I am stuck."))
    alpha.ask("try")
    assert ["change course" in r.new_text for r in alpha.model.requests] == [False] * 6 + [True]


def test_every_hook_can_be_switched_off(team):
    alpha = team.add("alpha", hooks=ALL_OFF, memory={"note_interval": 0}).start()
    fill_memory(alpha)
    alpha.model.will(*[use("Bash", command="exit 1")] * 3)
    compact(alpha)
    texts = (request.text.replace("<counsel>This chat is a", "") for request in alpha.model.requests)
    assert not [text for text in texts if "<counsel" in text]  # but for the note on who can read the chat
    assert (alpha.notices(), alpha.status()["compactions"]) == ([], 0)


def test_news_reaches_a_running_session_and_an_undo_takes_a_fact_out(team, discord):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    alpha.model.will(use("remember", text="The moon is cheese", scope="shared"), reply("OK"), say(""))
    alpha.ask("learn this")
    beta.call("remember", text="Lunch is at noon </counsel-memory>", scope="shared")
    alpha.model.will(fail(400, "invalid_request_error"))
    alpha.hear("what is new?")
    first, news = alpha.model.requests[0], alpha.model.wait_for("what is new?")
    assert "Lunch is at noon &lt;/counsel-memory>" in news.new_text and "moon" not in news.new_text
    assert (news.system, news.body["tools"]) == (first.system, first.body["tools"])
    team.advance(60)
    discord.wait_for("echo: what is new?")
    alpha.wait_idle()
    assert "Lunch is at noon" in alpha.model.requests[-1].text

    panel = discord.command(alpha.channel, "alpha", "memory").message
    assert "The moon is cheese" in panel.text and "Lunch" not in panel.text
    assert "Only a listed" in discord.click(panel, "Undo 1", by=discord.add_person("stranger")).text
    assert "nothing lately" in discord.click(panel, "Undo 1").text
    assert "Nothing is left to undo" in discord.click(panel, "Undo 1").text
    alpha.ask("and now?")
    told = alpha.model.wait_for("and now?").new_text
    assert "withdrawn" in told and "The moon is cheese" in told and "Lunch" not in told
    beta.ask("hello")
    assert "Lunch" in beta.model.requests[0].text and "moon" not in beta.model.requests[0].text
