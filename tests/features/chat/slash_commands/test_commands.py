"""The slash command, and the team's halt."""

from counsel.testing import fail, hang, until, use
from counsel.testing.processes import descendants, is_alive


def sleeper_of(agent):
    return until(lambda: next((p for p, name in descendants(agent.pid).items() if name == "sleep"), None))


def test_commands_work_while_the_model_hangs_and_the_next_message_is_answered(alpha, discord):
    def run(subcommand, **options):
        return discord.command(alpha.channel, "alpha", subcommand, **options).text

    assert "nothing to compact" in run("compact")
    alpha.model.will(hang())
    alpha.hear("first")
    alpha.model.wait_for("first")
    assert "**alpha** is working" in run("status")
    assert "**alpha** is working" in run("team")
    assert "I have spent" in run("cost") and "Nothing waits" in run("approvals")
    assert "Only a listed" in run("stop", by=discord.add_person("stranger"))
    assert run("stop") == "Stopped."
    assert alpha.ask("second").text == "echo: second"
    assert run("stop") == "Nothing was running."

    assert "I will compact" in run("compact")
    discord.wait_for("Compacted the conversation")
    assert alpha.model.requests[-1].is_compaction

    assert "not a model name" in run("model", name="--help me")
    assert "`haiku`" in run("model", name="Haiku")
    alpha.call("remember", text="Staging is on port 5433", scope="shared")
    assert "Paused" in run("pause") and "later" in run("compact")
    assert "fresh conversation" in run("new") and "Resumed" in run("resume")
    discord.wait_for("Nothing was compacted")
    alpha.restart().ask("third")
    request = alpha.model.requests[-1]
    assert "haiku" in request.body["model"] and "port 5433" in request.text
    assert "Earlier talk" not in request.text and "second" not in request.text
    alpha.configure(model="sonnet", threads="separate")
    alpha.reload()
    assert run("model") == "My model is `sonnet`."


def test_a_pause_outlives_a_restart_and_only_an_owner_ends_it(team, discord):
    listed = discord.add_person("listed")
    alpha = team.add("alpha", allow={"users": [listed]}).start()
    for subcommand, options in [("pause", {}), ("stop", {"all": True}), ("model", {"name": "opus"})]:
        assert (
            "Only an owner" in discord.command(alpha.channel, "alpha", subcommand, by=listed, **options).text
        )
    assert "Paused" in discord.command(alpha.channel, "alpha", "pause").text
    alpha.restart()
    alpha.hear("one")
    notice = discord.wait_for("I was paused")
    alpha.hear("two")
    alpha.wait_idle()
    assert (alpha.model.count, alpha.status()["state"]) == (0, "held")
    assert "Only an owner" in discord.click(notice, "Resume", by=listed).text
    assert "Resumed" in discord.click(notice, "Resume").text
    discord.wait_for("echo: two")
    assert sum("I was paused" in text for text in alpha.notices()) == 1


def test_stop_in_an_outage_tells_whoever_waited_and_the_next_outage_is_told_too(team, discord):
    listed = discord.add_person("listed")
    alpha = team.add("alpha", allow={"users": [listed]}).start()
    alpha.model.default = fail(402, "billing_error")
    alpha.hear("one", by=listed)
    discord.wait_for("out of credit")
    assert discord.command(discord.dm("alpha"), "alpha", "stop").text == "Nothing was running."
    assert discord.command(discord.dm("alpha"), "alpha", "stop", everything=True).text == "Stopped."
    discord.wait_for("I did not finish this: stopped by owner", alpha.channel)
    discord.wait_for("out of credit", after=alpha.hear("two", by=listed).id)


def test_stop_all_halts_running_and_stopped_agents_until_the_team_is_resumed(team, discord):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    gamma = team.add("gamma")
    beta.model.will(use("Bash", command='python3 -c \'import os; os.execvp("sleep", ["sleep", "600"])\''))
    beta.hear("work")
    sleeper = sleeper_of(beta)
    until(lambda: "**beta** is working" in discord.command(alpha.channel, "alpha", "team").text)

    assert "Halted" in discord.command(alpha.channel, "alpha", "stop", all=True).text
    until(lambda: not is_alive(sleeper))
    discord.wait_for("I did not finish this: the team was halted", beta.channel)
    overview = discord.command(alpha.channel, "alpha", "team").text
    assert "halted by owner" in overview and "**gamma** is not running" in overview
    assert "Resume the team" in gamma.start().ask("hello").buttons
    discord.command(gamma.channel, "gamma", "pause").acknowledged()
    assert "But the team is halted" in discord.command(gamma.channel, "gamma", "resume").text
    assert gamma.model.count == 0
    assert "resumed" in discord.command(alpha.channel, "alpha", "resume").text
    discord.wait_for("echo: hello")
    assert beta.model.count == 1

    beta.kill()
    assert "**beta** is not running" in discord.command(alpha.channel, "alpha", "team").text


def test_counselctl_halts_and_resumes_a_team_that_is_down_or_up(team, discord):
    alpha = team.add("alpha")
    assert "halted" in team.ctl("stop-all").stdout
    assert alpha.start().status()["halted"]
    assert "is resumed" in team.ctl("resume").stdout
    assert not alpha.status()["halted"]
    assert team.ctl("stop-all").returncode == 0
    assert "still halted" in team.ctl("resume", "alpha").stdout
    assert "is resumed" in discord.command(alpha.channel, "alpha", "resume", all=True).text
