"""The line under a turn, with Diff and Undo, through a real launcher, Claude Code and git."""

import os

import pytest

from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.testing import Gate, reply, say, until, use
from tests.shell.checkouts import checkout, contents

FILES = {"a.txt": "one\ntwo\n", "b.txt": "b\n"}
SECRET = "a-secret-of-the-team-0123456789"


@pytest.fixture(autouse=True)
def the_launchers_umask():
    """A file that was deleted comes back with the mode that the shell gives to new files."""
    before = os.umask(0o007)
    yield
    os.umask(before)


def work(agent, *commands, chat_id=None):
    """Returns the last message of the turn."""
    agent.model.will(*(use("Bash", command=command) for command in commands), reply("Done."), say(""))
    agent.team.discord.say(chat_id or agent.channel, f"{agent.mention} Work")
    agent.wait_idle()
    return agent.posts(chat_id or agent.channel)[-1]


def turn_of(line):
    return int(line.buttons["Diff"].partition(":")[2])


def stores(dirs):
    return list(dirs.home.glob(".cache/counsel/snapshots/*"))


def test_a_change_is_counted_shown_and_undone(team, discord):
    intern = discord.add_person("intern")
    team.configure(people={intern: {"powers": "report"}}, web={"url": "https://dash.example.org"})
    alpha = team.add("alpha", allow={"users": [intern]})
    alpha.set_secret("other", SECRET)
    app = checkout(alpha.start().dirs.workspace / "app", FILES)
    before = contents(app)

    alpha.model.will(use("Read", file_path=str(app / "a.txt")), reply("Read."), say(""))
    assert alpha.ask("Read it").text == "Read."
    assert not stores(alpha.dirs)
    assert work(alpha, "cat app/a.txt").text == "Done."

    (alpha.dirs.workspace / "fix.sh").write_text(f"cd app; sed -i s/two/{SECRET}/ a.txt; rm b.txt")
    alpha.model.will(use("Write", file_path=str(app / "c.txt"), content="1\n2\n"))
    line = work(alpha, "sh fix.sh")
    assert (line.text, list(line.buttons)) == ("⚙️ 3 files, +3 −2", ["Diff", "Undo"])

    discord.click(line, "Diff", by=intern)
    shown = discord.wait_for("```diff").text
    assert "-two\n" in shown
    assert SECRET not in shown
    assert f"https://dash.example.org/agents/alpha/turns/{turn_of(line)}" in shown

    changed = contents(app)
    assert "undo a turn" in discord.click(line, "Undo", by=intern).text
    assert "Only" in discord.click(line, "Diff", by=discord.add_person("stranger")).text
    (app / "c.txt").write_text("mine")
    assert "changed since that turn: c.txt" in discord.click(line, "Undo").text
    (app / "c.txt").write_text("1\n2\n")
    assert contents(app) == changed

    alpha.restart()
    discord.click(line, "Undo")
    discord.wait_for("I put back 3 files in `app`")
    assert contents(app) == before
    until(lambda: list(discord.fresh(line).buttons) == ["Diff"])
    with pytest.raises(CounselError, match="already"):
        alpha.control("turn_undo", turn_id=turn_of(line))
    assert "undid a turn" in team.ctl("audit").stdout
    alpha.ask("And now?")
    assert "I put back 3 files" in alpha.model.requests[-1].text

    long = work(alpha, "seq 2000 > app/numbers")
    discord.click(long, "Diff")
    [file] = until(lambda: alpha.posts()[-1].files).values()
    assert file.endswith(b"+1999\n+2000\n")

    team.advance(9 * DAY)
    until(lambda: not stores(alpha.dirs))
    assert "kept for 7 days" in discord.click(long, "Undo").text


def test_undo_refuses_only_where_another_session_worked(alpha, discord):
    app, other = checkout(alpha.dirs.workspace / "app", FILES), discord.add_channel("other")

    def beside(command, own):
        alpha.model.will(use("Bash", command=own), gate := Gate(say("Finished.")))
        alpha.hear("Work")
        gate.wait()
        count = len(alpha.said(other))
        alpha.model.will(use("Bash", command=command), say("Done."))
        discord.say(other, f"{alpha.mention} Work")
        until(lambda: len(alpha.said(other)) > count)
        gate.open()
        alpha.wait_idle()
        return alpha.posts(alpha.channel)[-1]

    line = beside("date", "echo x >> app/a.txt")
    assert not alpha.notices(other)
    assert alpha.control("turn_diff", turn_id=turn_of(line))["why_no_undo"] is None

    work(alpha, "echo y > app/later", chat_id=other)
    assert "Another session worked in `app`" in discord.click(line, "Undo").text

    assert beside("echo z >> app/b.txt", "cat app/a.txt").text == "Finished."
    line = beside("echo z >> app/b.txt", "echo x >> app/a.txt")
    files = contents(app)
    assert "Another session worked in `app`" in discord.click(line, "Undo").text
    assert contents(app) == files


def test_a_turn_that_a_crash_cut_off_can_be_undone(alpha, discord):
    app = checkout(alpha.dirs.workspace / "app", FILES)
    before = contents(app)
    alpha.model.will(use("Bash", command="rm app/a.txt"), gate := Gate(say("Never.")))
    alpha.hear("Work")
    gate.wait()
    alpha.kill()
    alpha.start()
    line = discord.wait_for("1 file, +0 −2")
    assert "I put back 1 file" in alpha.control("turn_undo", turn_id=turn_of(line))["text"]
    assert contents(app) == before


def test_a_private_chats_change_is_only_for_those_who_can_see_the_chat(alpha, team, discord):
    checkout(alpha.dirs.workspace / "app", FILES)
    dm = discord.dm("alpha")
    line = work(alpha, "git init -q notes", "echo salary > notes/plan", chat_id=dm)
    turn_id, private = turn_of(line), team.paths.agent("alpha", dm)
    assert stores(private)
    assert not stores(alpha.dirs)

    assert alpha.control("turn_diff", turn_id=turn_id) is None
    assert alpha.control("turn_diff", turn_id=turn_id, user_id=discord.add_person("other")) is None
    with pytest.raises(CounselError, match="no record"):
        alpha.control("turn_undo", turn_id=turn_id)
    assert "+salary" in alpha.control("turn_diff", turn_id=turn_id, user_id=discord.owner)["patch"]
    discord.click(line, "Undo")
    discord.wait_for("I put back 1 file")
    assert not (private.workspace / "notes/plan").exists()
    assert not alpha.posts(alpha.channel)
