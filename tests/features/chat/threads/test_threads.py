from counsel.testing import Gate, hang, say, until, use


def test_each_thread_has_its_own_session_and_only_so_many_are_awake(team, discord):
    alpha = team.add("alpha", threads="separate", max_awake_threads=1).start()
    first, second = (discord.add_thread(alpha.channel, name) for name in ("first", "second"))
    alpha.model.will(gate := Gate())
    discord.say(first, "quince")
    gate.wait()
    discord.say(second, "medlar")
    discord.wait_for("busy in other chats", second)
    alpha.hear("the channel does not wait")
    discord.wait_for("echo: the channel does not wait")
    assert alpha.said(second) == []

    gate.open()
    discord.wait_for("echo: medlar", second)
    assert "quince" not in alpha.model.wait_for("medlar").text
    until(lambda: len(alpha.claude_pids) == 2)

    alpha.wait_idle()
    discord.say(first, "once more")
    history = alpha.model.wait_for("once more").text
    assert ("quince" in history, "medlar" in history, "does not wait" in history) == (True, False, False)
    discord.wait_for("echo: once more", first)

    alpha.wait_idle()
    alpha.model.will(hang())
    discord.say(first, "this hangs")
    alpha.model.wait_for("this hangs")
    assert discord.command(first, "alpha", "stop").text == "Stopped."
    alpha.ask("elsewhere")
    discord.say(first, "back here")
    told = ["was cut off" in alpha.model.wait_for(text).text for text in (">elsewhere<", "back here")]
    assert told == [False, True]


def test_the_last_place_is_kept_for_a_person(team, discord):
    alpha = team.add("alpha", max_awake_threads=2).start()
    first, second, third = (discord.add_thread(alpha.channel, name) for name in "abc")
    alpha.model.will(gate := Gate())
    discord.say(first, "long work")
    gate.wait()
    alpha.call("schedule_create", prompt="A chore.", after="1m", chat_id=second)
    team.advance(62)
    until(lambda: alpha.status()["queue"] == 1)
    discord.say(third, "a person")
    discord.wait_for("echo: a person", third)
    assert not any("A chore." in request.text for request in alpha.model.requests)
    gate.open()
    alpha.model.wait_for("A chore.")


def test_open_thread_continues_the_work_there_with_its_context_and_frees_the_channel(alpha, discord):
    alpha.ask("The word is quince.")
    work = use("Bash", command="touch in-the-channel")
    alpha.model.will(
        use("open_thread", title="The migration"), work, say("NO_REPLY"), gate := Gate(say("Migrated."))
    )
    alpha.hear("Migrate the database.")
    gate.wait()
    moved = alpha.model.requests[-1]
    assert moved.chat_id != alpha.channel and "quince" in moved.text and "Migrate the database." in moved.text
    assert alpha.notices(alpha.channel) == [f"⚙️ I continue in <#{moved.chat_id}>."]
    assert not (alpha.dirs.workspace / "in-the-channel").exists()

    alpha.hear("Meanwhile, medlar.")
    discord.wait_for("echo: Meanwhile, medlar.", alpha.channel)
    gate.open()
    assert discord.wait_for("Migrated.").chat_id == moved.chat_id
    alpha.restart()
    discord.say(moved.chat_id, "And now?")
    later = alpha.model.wait_for("And now?").text
    assert ("quince" in later, "Migrated." in later, "medlar" in later) == (True, True, False)
    alpha.wait_idle()
    alpha.ask("In the channel again.")
    assert "Migrated." not in alpha.model.requests[-1].text


def test_a_turn_that_is_killed_after_open_thread_makes_no_second_thread(alpha, discord):
    alpha.model.will(use("open_thread", title="Once"), gate := Gate())
    alpha.hear("Do long work.")
    gate.wait()
    alpha.kill()
    alpha.model.will(use("open_thread", title="Once"), say("NO_REPLY"), say("Finished."))
    alpha.start()
    thread = discord.wait_for("Finished.").chat_id
    assert alpha.notices(alpha.channel) == [f"⚙️ I continue in <#{thread}>."]


def test_a_session_that_edits_a_checkout_in_use_is_pointed_to_worktree(alpha, discord):
    change = (use("Bash", command=command) for command in ("git init -q app", "echo one > app/f"))
    alpha.model.will(*change, gate := Gate(say("Done.")))
    alpha.hear("Change the app.")
    gate.wait()
    calls = "ls app", "echo two > app/f", "echo three > app/f"
    alpha.model.will(*(use("Bash", command=command) for command in calls), say("Me too."))
    discord.say(discord.add_thread(alpha.channel, "second"), "Change it too.")
    discord.wait_for("Me too.")
    assert ["`worktree` tool" in r.new_text for r in alpha.model.requests[-3:]] == [False, True, False]
    gate.open()


def test_a_schedule_runs_in_its_threads_conversation_and_new_resets_only_that(team, discord):
    alpha = team.add("alpha", threads="separate").start()
    alpha.ask("The word is quince.")
    thread = discord.add_thread(alpha.channel, "daily")
    alpha.call("schedule_create", prompt="Report.", after="1m", chat_id=thread)
    team.advance(62)
    assert "quince" not in alpha.model.wait_for("Report.").text
    alpha.wait_idle()
    assert "fresh" in discord.command(thread, "alpha", "new").text
    alpha.ask("Still there?")
    assert "quince" in alpha.model.requests[-1].text
