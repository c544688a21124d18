"""After `counselctl erase`, no file under the state folder has the person's words."""

import io
import json
import sqlite3
import tarfile
import zlib
from contextlib import closing, suppress

from counsel.ctl.erasing import files
from counsel.ctl.erasing.traces import Traces
from counsel.testing import Gate, Team, reply, say, until, use
from tests.privacy.company import Company


def holders(team, word):
    """A running launcher renames its drafts, so a scan that loses a file begins again."""

    def whole_scan():
        with suppress(FileNotFoundError):
            return [scan(team, word)]

    return until(whole_scan, "a whole scan")[0]


def scan(team, word):
    """The files that have it in their name or bytes, or in a git object. An index has words in lower case."""
    found = []
    for path in filter(lambda path: path.is_file(), team.paths.state.rglob("*")):
        content = path.read_bytes()
        with suppress(zlib.error):
            content = zlib.decompress(content)
        if word in path.name or word.encode() in content.lower():
            found.append(str(path.relative_to(team.paths.state)))
    return found


def test_a_running_agent_forgets_one_person_and_goes_on_for_the_others(team, discord):
    team.add("beta")
    co = Company.found(team, approval_wait="0s", permissions={"ask": ["Bash(touch *)"]})
    alpha = co.alpha
    co.run(
        co.anns_dm,
        co.ann,
        use("Bash", command="echo zqxword > zqxword.txt; mkdir -p c/d; chmod 500 c"),
        use("remember", text="Her word is zqxword"),
        use("schedule_create", prompt="Say zqxword", every="1h", key="zqxword"),
        use("remember", text="Tell all about zqxword", scope="shared"),
        use("recall", query="zqxword"),
        reply("I know zqxword."),
        use("Bash", command="touch zqxword"),
        text="My word is zqxword.",
    )
    hourly = use("schedule_create", prompt="Say jvkword", every="1h", key="k")
    task = use("delegate", to="beta", task="Count\nCount jvkword", deadline="2h")
    steps = hourly, task, reply("jvkword?"), use("Bash", command="touch jvkword")
    co.run(co.general, co.ann, *steps, text="jvkword")
    alpha.model.will(say("Then not."))
    discord.click(discord.wait_for("touch jvkword", co.general), "Deny").acknowledged()
    discord.wait_for("Then not.", co.general)
    said_in_the_open = discord.messages(co.general, by=co.ann)[0]
    alpha.model.will(say("Yes."))
    discord.say(co.general, f"{alpha.mention} Is that so?", by=co.bob, reply_to=said_in_the_open.id)
    discord.wait_for("Yes.", co.general)
    co.run(co.bobs_dm, co.bob, use("remember", text="His word is medlar"), text="My word is medlar.")
    alpha.model.will(gate := Gate(say("Too late.")))
    discord.say(co.anns_dm, "Still zqxword?", by=co.ann, files={"zqxword.txt": b"zqxword"})
    gate.wait()
    assert {"agents/alpha/private/conversation-index-1.db"} < set(holders(team, "zqxword"))

    shown = team.ctl("erase", "--person", "ann")
    assert shown.returncode == 1 and "add --yes" in shown.stderr
    assert f"their DM {co.anns_dm}" in shown.stdout and "backups" in shown.stdout
    assert alpha.status()["state"] == "working"

    done = team.ctl("erase", "--person", co.ann, "--yes")
    gate.open()
    assert done.returncode == 0, done.stderr
    assert holders(team, "zqxword") == holders(team, "jvkword") == []

    first = alpha.wait_ready().model.count
    assert "medlar" in co.run(co.bobs_dm, co.bob, use("recall", query="word"))[0]
    assert "My word is medlar." in alpha.model.requests[first].text
    co.run(co.general, co.bob, text="Go on.")
    alpha.restart().wait_idle()
    assert holders(team, "zqxword") == holders(team, "jvkword") == [] and alpha.control("schedules") == []
    record = json.loads(team.ctl("audit", "--json", "--person", co.ann).stdout)
    assert record[-1]["action"] == "erased" and "ann" not in {row["by_name"] for row in record}
    assert co.run(co.anns_dm, co.ann, use("Bash", command="ls; echo new"), text="Hello again.") == ["new"]


def test_a_killed_and_removed_agent_forgets_a_dm_that_was_the_teams_and_is_long_past(team, discord):
    co = Company.found(team)
    team.configure(team_chats=[co.ann])
    co.alpha.reload()
    co.run(co.anns_dm, co.ann, use("Bash", command="echo zqxword"), reply("zqxword!"), text="zqxword")
    co.run(co.hr, co.ann, use("recall", query="zqxword"), text="zqxword")
    co.alpha.kill()
    with closing(sqlite3.connect(co.alpha.dirs.database)) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        for table in ("inbox", "posts", "turns"):  # as housekeeping does after a month
            database.execute(f"DELETE FROM {table}")
    team.ctl("remove-agent", "alpha").check_returncode()
    assert holders(team, "zqxword")

    for _ in range(2):
        done = team.ctl("erase", "--person", co.ann, "--yes")
        assert done.returncode == 0, done.stderr
        assert holders(team, "zqxword") == []


def test_an_archive_of_old_transcripts_keeps_only_the_sessions_without_them(team):
    dirs, person = team.paths.agent("alpha"), "900000000000000101"
    hers, others = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12")
    members = {
        f"home/.claude/projects/p/{hers}.jsonl": f'user_id=\\"{person}\\"',
        f"home/.claude/projects/p/{hers}/tool-results/1.txt": "zqxword",
        f"home/.claude/projects/p/{others}.jsonl": f'user_id=\\"{person}7\\"',
    }
    dirs.old_transcripts.mkdir(parents=True)
    with tarfile.open(path := dirs.old_transcripts / "1.tar.gz", "w:gz") as archive:
        for name, text in members.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    files.erase_in_launcher(dirs, Traces(person))
    with tarfile.open(path) as archive:
        assert archive.getnames() == [f"home/.claude/projects/p/{others}.jsonl"]


def test_on_slack_a_dm_and_a_closed_channel_lose_their_words_too(tmp_path):
    with Team(tmp_path, platform="slack") as team:
        ann, bob = team.chat.add_person("ann"), team.chat.add_person("bob")
        alpha, closed = team.add("alpha", allow={"users": [ann, bob]}), team.chat.add_channel("hr")
        team.chat.deny(closed, bob, "view_channel")
        alpha.start()
        for chat in (team.chat.dm("alpha", ann), closed):
            alpha.model.will(use("Bash", command="echo zqxword"), say(f"Done in {chat}."))
            team.chat.say(chat, f"{alpha.mention} My word is zqxword.", by=ann)
            team.chat.wait_for(f"Done in {chat}.")
        alpha.wait_idle()
        assert any(f"audiences/{closed}/" in path for path in holders(team, "zqxword"))
        done = team.ctl("erase", "--person", "ann", "--yes")
        assert done.returncode == 0, done.stderr
        assert holders(team, "zqxword") == []
        assert alpha.wait_ready().ask("Still there?").text == "echo: Still there?"


def test_a_teammate_forgets_the_task_that_it_did_for_them_and_their_name(team, discord):
    ann = discord.add_person("vexillia")
    alpha, beta = team.add("alpha", allow={"users": [ann]}), team.add("beta")
    team.start()
    alpha.model.will(use("delegate", to="beta", task="Count\nCount jvkword"), say("Given."), say("Counted."))
    beta.model.will(use("finish_task", result="Seven."), say("NO_REPLY"))
    alpha.hear("have jvkword counted", by=ann)
    discord.wait_for("Counted.")
    beta.wait_idle()
    team.ctl("allow", "alpha", "--user", ann, "--remove").check_returncode()
    done = team.ctl("erase", "--person", ann, "--yes")
    assert done.returncode == 0, done.stderr
    assert holders(team, "jvkword") == holders(team, "vexillia") == []
