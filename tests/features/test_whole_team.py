"""Three real launchers do one job together, and are halted during the next."""

from counsel.testing import Gate, reply, say, until, use
from counsel.testing.processes import descendants, is_alive


def test_a_job_passes_through_an_approval_a_restart_and_a_review_and_stop_all_halts_the_next(team, discord):
    lead, reviewer = team.add("lead", persona="lead"), team.add("reviewer", persona="reviewer")
    engineer = team.add("engineer", persona="engineer", permissions={"mode": "ask"})
    team.start()
    patch = engineer.dirs.shared / "patch.txt"
    write = use("Bash", command=f"echo 'retries = 0' >> {patch}")

    lead.model.will(
        use("delegate", to="engineer", task="Fix the flaky upload"), say("The engineer is on it.")
    )
    engineer.model.will(write, say("I am waiting for an approval."))
    lead.hear("Please get the flaky upload fixed.")
    request = discord.wait_for("May I use `Bash`")
    discord.wait_for("The engineer is on it.", lead.channel)
    assert f"Task to engineer: <#{request.chat_id}>" in discord.command(lead.channel, "lead", "status").text
    team.advance(8 * 3600)
    discord.wait_for("waiting for an approval", request.chat_id)
    for agent in (lead, engineer):
        agent.wait_idle()
        agent.kill()
    team.start()
    assert (patch.exists(), [task["thread_id"] for task in lead.status()["tasks"]]) == (
        False,
        [request.chat_id],
    )

    engineer.model.will(write, say(f"The fix is in {patch}"))
    lead.model.will(use("delegate", to="reviewer", task=f"Review {patch}"), say("It is in review."))
    reviewer.model.will(
        use("Read", file_path=str(patch)),
        lambda r: say(f"I object: `{r.results[0].splitlines()[0].split(maxsplit=1)[1]}` hides the fault."),
    )
    lead.model.will(lambda r: reply(f"Not shipped. The reviewer: {r.envelopes[0]['text'].splitlines()[0]}"))
    lead.model.will(say("Done."))
    discord.click(request, "Allow once")
    report = discord.wait_for("Not shipped.", lead.channel)
    assert report.text == "Not shipped. The reviewer: I object: `retries = 0` hides the fault."
    assert patch.read_text() == "retries = 0\n"
    assert lead.model.wait_for("The fix is in").envelopes[0]["user"] == "BOT:engineer"
    for agent in team.agents.values():
        agent.wait_idle()
        assert agent.status()["tasks"] == []

    lead.model.will(use("delegate", to="reviewer", task="Run the long suite"), lead_thinks := Gate())
    reviewer.model.will(use("Bash", command="sleep 600"))
    engineer.model.will(engineer_thinks := Gate())
    lead.hear("Try again.")
    engineer.hear("Look into it too.")
    lead_thinks.wait()
    engineer_thinks.wait()
    suite = until(lambda: [pid for pid, name in descendants(reviewer.pid).items() if name == "sleep"])
    assert "Halted" in discord.command(lead.channel, "lead", "stop", all=True).text
    until(lambda: not any(map(is_alive, suite)) and not any(a.claude_pids for a in team.agents.values()))
    calls = [agent.model.count for agent in team.agents.values()]
    discord.wait_for("Task failed")
    held = engineer.hear("Are you there?")
    discord.wait_for("halted", engineer.channel, after=held.id)
    until(lambda: lead.status()["state"] == "held")
    assert [agent.model.count for agent in team.agents.values()] == calls

    discord.command(lead.channel, "lead", "resume", all=True)
    discord.wait_for("echo: Are you there?", engineer.channel)
    assert "halted" in lead.model.wait_for('task_state="failed"').envelopes[-1]["text"]
