"""The progress message and the presence."""

from counsel.claude.stream import ToolFinished, ToolUsed
from counsel.core.redaction import Redactor
from counsel.features.chat.progress import messages, presence
from counsel.features.chat.progress.steps import Steps
from counsel.testing import Gate, say, until, use

SECRET = "0b1f3c52-7a44-4e0e-9d55-3f6a2b8c9d10"
SILENT = 1 << 12


def hurry():
    messages._EDIT_SECONDS = presence._GATHER_SECONDS = presence._UPDATE_SECONDS = 0.05


def presence_of(agent):
    shown = agent.bot.presence
    return shown and (shown["status"], shown["activities"][0]["state"])


def progress_in(agent):
    return [post for post in agent.posts() if "Stop" in post.buttons]


def test_a_long_turn_gets_one_quiet_masked_message_that_is_edited_and_then_deleted(team, discord):
    team.prepare = hurry
    alpha = team.add("alpha", progress_after="1h", permissions={"ask": ["Edit(guarded)"]})
    alpha.set_secret("deploy", SECRET)
    alpha.start().ask("quick")
    assert alpha.notices() == []
    alpha.configure(progress_after=0)
    alpha.reload()

    waiting = f"until test -e go; do sleep 0.05; done # {SECRET} @everyone"
    alpha.model.will(
        use("TaskCreate", subject=f"Use {SECRET}", description="-"),
        use("TaskCreate", subject="Report", description="-"),
        use("TaskUpdate", taskId="1", status="in_progress"),
        use("Bash", command=waiting, description=f"Wait # {SECRET} @everyone"),
        use("TaskUpdate", taskId="1", status="completed"),
        gate := Gate(say("the answer")),
    )
    alpha.hear("work")
    (message,) = until(lambda: [p for p in progress_in(alpha) if "Bash: Wait" in p.text])
    assert "until" not in message.text
    assert "# [secret]" in message.text and "▶️ `Use [secret]`\n⬜ `Report`" in message.text
    assert "· $0.0" in message.text
    assert (message.is_notice, message.pinged, bool(message.raw["flags"] & SILENT)) == (True, [], True)
    until(lambda: presence_of(alpha) == ("online", "Working"))

    (alpha.dirs.workspace / "go").touch()
    until(lambda: "Thinking\n✅" in discord.fresh(message).text)
    assert [post.id for post in progress_in(alpha)] == [message.id]
    gate.open()
    discord.wait_for("the answer")
    until(lambda: not progress_in(alpha))
    until(lambda: presence_of(alpha) == ("online", "Idle"))
    assert SECRET not in repr([call.body for call in discord.calls()])

    alpha.model.will(use("Write", file_path=str(alpha.dirs.workspace / "guarded"), content="x"))
    alpha.hear("ask me")
    until(lambda: presence_of(alpha) == ("idle", "Waiting for an answer"))
    discord.command(alpha.channel, "alpha", "stop").acknowledged()
    discord.command(alpha.channel, "alpha", "pause").acknowledged()
    until(lambda: presence_of(alpha) == ("dnd", "Paused"))


def test_a_crash_leaves_no_message_behind_and_stop_ends_only_its_own_turn(team, discord):
    alpha = team.add("alpha", progress_after=0).start()
    alpha.model.will(first := Gate(), second := Gate())
    alpha.hear("work")
    first.wait()
    (old,) = until(lambda: progress_in(alpha))
    alpha.kill()
    alpha.start()
    second.wait()
    (new,) = until(lambda: (found := progress_in(alpha)) and found[0].id != old.id and found)
    assert "Only a listed" in discord.click(new, "Stop", by=discord.add_person("stranger")).text
    assert alpha.status()["state"] == "working"
    assert discord.click(new, "Stop").text == "Stopped."
    until(lambda: not progress_in(alpha) and not alpha.claude_pids)


def test_a_secret_at_the_cut_leaves_no_piece_and_a_long_list_shows_the_work_at_hand():
    steps = Steps()
    to_dos = [{"content": f"item {n}", "status": "completed" if n < 12 else "pending"} for n in range(30)]
    steps.follow(ToolUsed("a", "TodoWrite", {"todos": to_dos}))
    steps.follow(ToolFinished("a", False, ""))
    steps.follow(ToolUsed("b", "Bash", {"command": "x" * 130 + SECRET}))
    text = steps.render(65, 1.5, Redactor([SECRET]).mask, is_waiting=False)
    assert text.startswith("**Working** · 1m 5s · $1.50")
    assert SECRET[:6] not in text
    assert "✅ `item 11`\n⬜ `item 12`" in text and text.endswith("12 of 30 done")
