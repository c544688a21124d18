"""What Claude does in the background is on the books, and stays in the chat that asked for it."""

import sqlite3
from contextlib import closing

import pytest

from counsel.testing import Gate, fail, say, until, use

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done"


def monitor(command):
    watch = use("Monitor", command=command, description="log", timeout_ms=600_000)
    return use("ToolSearch", query="select:Monitor"), watch, say("Watching.")


def go(agent, name="go"):
    (agent.dirs.workspace / name).touch()


def test_a_monitors_report_waits_for_a_turn_of_the_same_session_and_goes_to_its_own_chat(team, discord):
    alpha = team.add("alpha", threads="shared").start()
    alpha.model.will(*monitor(f"{WAIT_FOR_GO}; echo new-mail; sleep 600"))
    discord.say(thread := discord.add_thread(alpha.channel, "mail"), "Watch my mail.")
    discord.wait_for("Watching.", thread)

    meanwhile = use("Bash", command="touch go; until [ -e on ]; do sleep 0.05; done; sleep 1")
    alpha.model.will(meanwhile, say("Public."), say("Private."))
    go(alpha, "on")
    alpha.hear("Something else.")
    assert discord.wait_for("Private.").chat_id == thread
    assert alpha.said(alpha.channel) == ["Public."]
    assert ["new-mail" in request.new_text for request in alpha.model.requests[-2:]] == [False, True]


def test_a_pause_holds_a_monitors_reports_and_folds_them_into_one_turn(alpha, discord):
    alpha.model.will(*monitor(f"{WAIT_FOR_GO}; echo one; until [ -e on ]; do sleep 0.05; done; echo two"))
    alpha.ask("Watch the log.")
    assert "Paused" in discord.command(alpha.channel, "alpha", "pause").text
    calls = alpha.model.count
    go(alpha)
    discord.wait_for("I was paused")
    go(alpha, "on")
    with closing(sqlite3.connect(alpha.dirs.database)) as database:
        stored = "SELECT 1 FROM inbox WHERE state = 'waiting' AND wake LIKE '%<event>two%'"
        until(lambda: database.execute(stored).fetchall(), "the second report")
    assert (alpha.model.count, alpha.status()["queue"]) == (calls, 1)

    alpha.model.will(say("Seen both."))
    alpha.control("unpause")
    discord.wait_for("Seen both.")
    assert "one" in (given := alpha.model.requests[-1].new_text) and "two" in given


def test_the_report_of_a_finished_command_outlives_a_kill(alpha, discord):
    alpha.model.will(
        use("Bash", command=WAIT_FOR_GO, run_in_background=True), say("Started."), gate := Gate()
    )
    alpha.ask("Build it.")
    go(alpha)
    gate.wait()
    alpha.kill()
    alpha.model.will(say("The build is done."))
    alpha.start()
    assert discord.wait_for("The build is done.").chat_id == alpha.channel


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_claude_codes_word_on_cut_off_work_reaches_no_other_chat(alpha, discord, end):
    alpha.model.will(use("Bash", command=WAIT_FOR_GO, run_in_background=True), say("Started."))
    discord.say(dm := discord.dm("alpha"), "Build it.")
    discord.wait_for("Started.", dm)
    projects = alpha.dirs.audiences / dm / "home/.claude/projects"
    until(
        lambda: any(b"Started." in path.read_bytes() for path in projects.glob("*/*.jsonl")), "the transcript"
    )

    getattr(alpha, end)()
    alpha.start().ask("Something else.")
    assert "previous session" not in alpha.model.wait_for("Something else.").text
    discord.wait_for("was cut off", dm)


def test_a_background_command_survives_a_rate_limit(team, alpha, discord):
    alpha.model.will(
        use("Bash", command=f"{WAIT_FOR_GO}; touch built", run_in_background=True), say("Started.")
    )
    alpha.ask("Build it.")
    alpha.model.will(fail(429, "rate_limit_error", headers={"retry-after": "120"}))
    alpha.hear("Meanwhile")
    discord.wait_for("rate or usage limit")
    team.advance(121)
    discord.wait_for("echo: Meanwhile")
    go(alpha)
    until((alpha.dirs.workspace / "built").exists)
    assert len(alpha.notices()) == 1


def test_a_background_subagent_asks_for_approval_in_its_own_chat(team, discord):
    alpha = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}).start()
    subagents_call = Gate(use("Bash", command="touch private-plan"))
    alpha.model.will(use("Agent", description="Dig", prompt="Dig on", run_in_background=True))
    alpha.model.default = lambda request: (
        say("Started.") if "<channel source" in request.text else subagents_call
    )
    discord.say(dm := discord.dm("alpha"), "Dig.")
    discord.wait_for("Started.", dm)
    subagents_call.wait()
    alpha.model.will(public_turn := Gate(say("Fine.")))
    alpha.hear("Something else.")
    public_turn.wait()
    subagents_call.open()
    assert discord.wait_for("private-plan").chat_id == dm


def test_a_hung_subagent_is_ended_and_whoever_waits_is_told(team, discord):
    alpha = team.add("alpha", threads="shared").start()
    alpha.ask("Warm up.")
    alpha.configure(stall_timeout="3s")
    alpha.reload()
    alpha.model.will(use("Agent", description="Look", prompt="Look", run_in_background=False), hung := Gate())
    alpha.hear("Look into it.")
    hung.wait()
    discord.say(thread := discord.add_thread(alpha.channel, "aside"), "Hello?")
    discord.wait_for("a subagent sent nothing", alpha.channel)
    discord.wait_for("echo: Hello?", thread)
    assert "busy with long work" in alpha.notices(thread)[0]
