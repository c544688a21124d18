"""What is deleted as the months pass, and what never is."""

import json
import os
import sqlite3
import time
from contextlib import closing
from itertools import takewhile

from counsel.core.limits import DAY
from counsel.shell import shortening, tidying
from counsel.testing import say, until, use


def transcripts(dirs):
    return list(dirs.home.glob(".claude/projects/*/*.jsonl"))


def value(agent, sql):
    with closing(sqlite3.connect(agent.dirs.database)) as db:
        return db.execute(sql).fetchone()[0]


def private_thread(agent):
    discord = agent.team.discord
    with discord.backend() as backend:
        thread = backend.create_thread(int(agent.channel), "aside", int(discord.owner), type=12)
        for member in (discord.owner, agent.id):
            backend.add_thread_member(thread.id, int(member))
    return str(thread.id)


def pass_days(agent, days):
    team = agent.team
    until(lambda: agent.status()["state"] == "asleep" and not agent.claude_pids)
    # Files carry the real time, and none of the last second counts as old, whatever the agent's clock says.
    last_written = time.time()
    until(lambda: time.time() > last_written + 1)
    team.advance(days * DAY, reload=False)
    agent.restart()  # catching up tells it how far the platform's own clock has come
    agent.wait_idle()
    team.advance(1.1 * DAY)
    until(lambda: value(agent, "SELECT due_at FROM timers WHERE kind = 'housekeeping'") > team.now)


def test_dead_threads_leave_nothing_but_what_somebody_made(team, discord):
    alpha = team.add("alpha", idle_sleep="0").start()
    public = discord.add_thread(alpha.channel, "public")
    empty, used = private_thread(alpha), private_thread(alpha)
    for chat_id, command in (
        (alpha.channel, "echo mine > notes; echo x > $TMPDIR/scratch"),
        (public, "true"),
        (empty, "echo x > $TMPDIR/scratch"),
        (used, "echo mine > notes"),
    ):
        alpha.model.will(use("Bash", command=command), say("Done."))
        discord.say(chat_id, f"{alpha.mention} The word is plum")
        discord.wait_for("Done.", chat_id)
    assert len(transcripts(alpha.dirs)) == 2

    pass_days(alpha, 100)
    assert len(transcripts(alpha.dirs)) == 1
    assert not (alpha.dirs.tmp / "scratch").exists()
    assert os.listdir(alpha.dirs.audiences) == [used]
    kept = team.paths.agent("alpha", used)
    assert not transcripts(kept)
    assert (kept.workspace / "notes").read_text() == (alpha.dirs.workspace / "notes").read_text() == "mine\n"
    assert [path for path, _ in alpha.control("disk")["unused_private"]] == [str(kept.shell_root)]

    pass_days(alpha, 100)
    assert value(alpha, f"SELECT count(*) FROM chats WHERE id = '{public}'") == 0
    for chat_id in (public, empty, alpha.channel):
        discord.say(chat_id, f"{alpha.mention} again")
        discord.wait_for("echo: ", chat_id)
    assert "The word is plum" in alpha.model.requests[-1].text


def test_a_long_transcript_is_shortened_and_the_model_gets_the_same_history(team, discord):
    alpha = team.add("alpha").start()
    for word in ("plum", "pear", "lime"):
        alpha.ask(word)
        alpha.model.will(say(f"<summary>So far: {word}</summary>"))
        count = alpha.status()["compactions"]
        discord.command(alpha.channel, "alpha", "compact").acknowledged()
        until(lambda: alpha.status()["compactions"] > count)  # noqa: B023
        alpha.wait_idle()
    alpha.ask("fig")
    alpha.stop()
    [transcript] = transcripts(alpha.dirs)
    whole = transcript.read_bytes()

    def history_from(content):
        transcript.write_bytes(content)
        alpha.start().ask("next")
        alpha.stop()
        messages = alpha.model.requests[-1].body["messages"]
        return list(takewhile(lambda message: ">next<" not in json.dumps(message), messages))

    expected = history_from(whole)
    assert "So far: lime" in json.dumps(expected)
    padding = json.dumps({"type": "queue-operation", "content": "x" * shortening.LONGEST_TRANSCRIPT}).encode()
    assert history_from(padding + b"\n" + whole) == expected
    assert transcript.read_bytes().count(b'"subtype":"compact_boundary"') == 2
    assert transcript.stat().st_size < shortening.LONGEST_TRANSCRIPT


def test_tidying_spares_what_is_new_live_or_behind_a_link(tmp_path):
    live, ended, awake = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "123")
    project = "root/home/.claude/projects/p"
    doomed = [f"{project}/{ended}.jsonl", f"{project}/{live}/tool-results/r", "root/tmp/old/file"]
    spared = [f"{project}/{live}.jsonl", f"{project}/memory/MEMORY.md", f"root/tmp/claude/{awake}/out"]
    spared += ["root/workspace/mine", "root/home/mine", "outside/file"]
    for name in (*doomed, *spared):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for link in ("root/tmp/link", "root/home/.claude/debug"):
        (tmp_path / link).symlink_to(tmp_path / "outside")
    cut, unpacked = time.time(), tmp_path / "root/tmp/unpacked"
    until(lambda: unpacked.touch() or unpacked.stat().st_ctime > cut)
    os.utime(unpacked, (0, 0))

    tidying.tidy(str(tmp_path / "root"), [live, awake], [awake], cut, cut)
    assert not [name for name in (*doomed, "root/tmp/old") if (tmp_path / name).exists()]
    assert all((tmp_path / name).exists() for name in (*spared, unpacked))
