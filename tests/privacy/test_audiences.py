"""Which chats are the team's, and what a private one can reach."""

import shutil

from counsel.testing import until, use
from tests.platforms import discord_only, slack_only
from tests.privacy.company import Company

GIT = "git -c user.name=a -c user.email=a@example.org"


@discord_only
def test_past_messages_are_given_only_where_every_reader_may_read_them(team, co):
    thread = co.private_thread(co.ann)
    for chat, word in ((co.hr, "quince"), (thread, "medlar"), (co.general, "sloe")):
        co.run(chat, co.ann, text=f"The fruit is {word}.")

    def found_from(chat, person):
        sources = (use("fetch_messages", channel=source) for source in (co.hr, thread, co.general))
        *fetched, recalled = co.run(chat, person, *sources, use("recall", query="the fruit is"))
        words = [
            [w for w in ("quince", "medlar", "sloe") if w in text] for text in ("".join(fetched), recalled)
        ]
        assert words[0] == words[1]
        return words[0]

    assert found_from(co.anns_dm, co.ann) == ["quince", "sloe"]
    assert found_from(co.bobs_dm, co.bob) == found_from(co.alpha.channel, co.ann) == ["sloe"]
    assert found_from(thread, co.ann) == ["medlar", "sloe"]


@slack_only
def test_a_channel_with_a_guest_or_another_organisation_is_private_and_quotes_no_other(team, co):
    slack = team.slack
    with_guest, shared, named = (slack.add_channel(name) for name in ("agency", "partner", "community"))
    guest = slack.add_person("guest", is_guest=True)
    for channel, outsider in ((with_guest, guest), (named, guest), (co.alpha.channel, guest)):
        slack.join(channel, outsider)
    slack.join(shared, slack.add_person("partner", is_external=True))
    team.configure(team_chats=[named])
    co.alpha.reload()
    slack.wait_for("so it is private", co.alpha.channel)
    group = slack.dm("alpha", co.ann, co.bob)
    words = {co.general: "sloe", with_guest: "quince", shared: "medlar", named: "damson", group: "rowan"}
    for chat, word in words.items():
        slack.say(chat, f"The fruit is {word}.", by=co.ann)
    words[co.hr] = "greengage"
    secret = slack.say(co.hr, "The fruit is greengage.", by=co.ann)

    def found_from(chat):
        by_another_chat = use("fetch_messages", channel=secret.id)  # a thread has its channel's readers
        calls = [*(use("fetch_messages", channel=source) for source in words), by_another_chat]
        results = "".join(co.run(chat, co.ann, *calls))
        return [word for word in words.values() if word in results]

    assert found_from(co.general) == ["sloe", "damson"]
    assert found_from(with_guest) == ["quince", "damson"]
    assert found_from(shared) == ["medlar", "damson"]
    assert found_from(group) == ["sloe", "quince", "medlar", "damson", "rowan"]


@slack_only
def test_a_channel_that_turns_private_without_an_event_is_private_from_its_next_message(team, co):
    assert co.bash(co.general, co.ann, "pwd").strip() == str(co.alpha.dirs.workspace)
    with team.slack.backend() as world:
        world.channels[co.general].kind = "group"
    assert str(co.alpha.dirs.audiences / co.general) in co.bash(co.general, co.ann, "pwd")


def test_a_private_shell_clones_the_teams_checkout_and_is_told_once_how_to_write_there(co):
    workspace = co.alpha.dirs.workspace
    co.bash(co.general, co.bob, f"git init -q app; cd app; echo hello > f; git add f; {GIT} commit -qm One")
    for _ in range(2):
        assert "Permission denied" in co.bash(co.anns_dm, co.ann, f"touch {workspace}/app/new")
    [told] = co.alpha.notices(co.anns_dm)
    assert f"`team_chats: [{co.ann}]`" in told

    [made] = co.run(co.anns_dm, co.ann, use("worktree", repo="app", branch="fix"))
    folder = made.split()[2]
    assert folder.startswith(str(co.alpha.dirs.audiences / co.anns_dm))
    assert "hello" in co.team.ctl("shell", "alpha", "--chat", co.anns_dm, "--", "cat", f"{folder}/f").stdout
    assert "Permission denied" in co.bash(co.bobs_dm, co.bob, f"cat {folder}/f")


def test_a_private_shell_runs_no_hook_that_the_teams_shell_can_write(team, discord):
    hook = team.paths.agent("alpha").workspace / "hook"
    co = Company.found(
        team, hooks={"PreToolUse": [{"hooks": [{"type": "command", "command": f"sh {hook}; true"}]}]}
    )
    co.bash(co.general, co.bob, "echo 'touch ~/hooked' > hook")
    assert "hooked" in co.bash(co.general, co.bob, "ls ~")
    assert "hooked" not in co.bash(co.anns_dm, co.ann, "ls ~")


def test_a_chat_that_changes_sides_starts_afresh_and_what_it_stored_stays_private(team, co):
    reminder = use("schedule_create", prompt="Remind her of quince", after="1h")
    co.run(co.anns_dm, co.ann, use("remember", text="Ann likes quince"), reminder, text="About quince.")
    team.configure(team_chats=[co.ann])
    co.alpha.reload()
    first = co.alpha.model.count
    [*_, folder] = co.run(
        co.anns_dm,
        co.ann,
        use("recall", query="about likes"),
        use("schedule_list"),
        use("Bash", command="pwd"),
    )
    assert folder.startswith(str(co.alpha.dirs.workspace))
    team.advance(3700)
    team.chat.wait_for("Who can see this chat has changed", co.anns_dm)
    assert not [request for request in co.alpha.model.requests[first:] if "quince" in request.text]


def test_allow_says_which_home_channel_would_turn_private_and_then_the_owners_are_told(team, alpha, discord):
    intern = discord.add_person("intern")
    discord.deny(alpha.channel, intern, "view_channel")
    alpha.ask("The word is quince.")
    said = team.ctl("allow", "alpha", "--user", intern).stdout
    assert "the team's memory" in said and "#alpha, which would turn private" in said
    told = discord.wait_for("so it is private", alpha.channel)
    assert f"`team_chats: [{alpha.channel}]`" in told.text and told.pinged == [discord.owner]
    assert "so it is private" in team.ctl("doctor", "alpha").stdout
    alpha.ask("Again.")
    assert "quince" not in alpha.model.requests[-1].text


def test_a_paired_person_gets_nothing_of_the_teams(team, discord):
    co = Company.found(team, allow={"dms": "pairing"})
    co.alpha.call("remember", text="The safe is behind the quince", scope="shared")
    co.bash(co.general, discord.owner, "echo quince > CLAUDE.md")
    discord.say(co.anns_dm, "let me in", by=co.ann)
    [card] = until(lambda: [post for post in co.alpha.posts() if "Approve" in post.buttons])
    discord.click(card, "Approve").acknowledged()
    first = co.alpha.model.count
    co.run(
        co.anns_dm,
        co.ann,
        use("recall", query="safe"),
        use("fetch_messages", channel=co.general),
        use("Bash", command=f"cat {co.alpha.dirs.workspace}/CLAUDE.md {team.paths.memory}/*.md"),
        use("reply", chat_id=co.general, text="from a guest"),
    )
    assert "quince" not in repr([request.body for request in co.alpha.model.requests[first:]])
    assert "Only a listed" in discord.command(co.anns_dm, "alpha", "memory", by=co.ann).text
    assert not [post for post in co.alpha.posts() if "from a guest" in post.text]


def test_a_backup_brings_back_a_private_chats_session_notes_and_files(team, co):
    co.run(
        co.anns_dm, co.ann, use("remember", text="Ann likes quince"), use("Bash", command="echo medlar > f")
    )
    co.alpha.stop()
    archive = str(team.home / "all.tar.gz")
    assert team.ctl("backup", archive).returncode == 0
    shutil.rmtree(team.paths.state)
    restored = team.ctl("restore", archive, "--force")
    assert restored.returncode == 0, restored.stderr
    co.alpha.start()
    found, file = co.run(co.anns_dm, co.ann, use("recall", query="likes"), use("Bash", command="cat f"))
    assert "Ann likes quince" in found and "medlar" in file
    assert "echo medlar" in repr(co.alpha.model.requests[-1].body)


def test_every_session_sends_the_same_system_prompt_and_tools(team, co):
    (co.alpha.dirs.workspace / "CLAUDE.md").write_text("Be brief.")
    for chat in (co.general, co.anns_dm, co.hr):
        co.run(chat, co.ann)
    assert team.ctl("notify", "alpha", "The disk is full.").returncode == 0
    co.alpha.model.wait_for("The disk is full.")
    # The first block of `system` is a header for billing, which the cache passes over.
    assert len({repr([r.body["system"][1:], r.body["tools"]]) for r in co.alpha.model.requests}) == 1
