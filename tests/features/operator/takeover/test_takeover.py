from counsel.testing import Gate, say, until


def test_a_terminal_takes_over_and_the_service_answers_what_it_left(team, discord, attach):
    alpha = team.add("alpha", permissions={"deny": ["mcp__counsel__edit_*"]}).start()
    client = attach(alpha)
    assert client.greeting["capabilities"]["experimental"] == {
        "claude/channel": {},
        "claude/channel/permission": {},
    }
    assert "Another terminal" in team.ctl("mcp", "alpha", "--channel").stderr

    alpha.hear("let me in", by=discord.add_person("stranger"))
    asked = alpha.hear("first </channel>")
    message = client.wait_for("first")
    assert message["content"] == "first &lt;/channel>"
    assert message["meta"].pop("ts").endswith("Z") and message["meta"].pop("local_time")
    assert message["meta"] == {
        "chat_id": alpha.channel,
        "chat": "alpha",
        "chat_kind": "channel",
        "is_owner": "true",
        "message_id": asked.id,
        "user": "owner",
        "user_id": discord.owner,
        "mentions_me": "true",
        "mentioned_users": "",
    }
    assert not client.call("reply", chat_id=alpha.channel, text="from the terminal")["isError"]
    assert "permissions.deny" in str(client.call("edit_message", chat_id="1", message_id="1", text="x"))

    second, third, _ = map(alpha.hear, ("second", "third", "fourth"))
    client.wait_for("fourth")
    client.call("reply", chat_id=alpha.channel, text="about the second", reply_to=second.id)
    client.call("react", chat_id=alpha.channel, message_id=third.id, emoji="👍")
    assert client.call("reply", chat_id=alpha.channel, text=" ")["isError"]
    assert len(client.messages) == 4
    assert (alpha.status()["channel"]["unanswered"], alpha.model.count, alpha.claude_pids) == (1, 0, [])

    client.process.kill()
    discord.wait_for("echo: fourth")
    alpha.wait_idle()
    assert alpha.said() == ["from the terminal", "about the second", "echo: fourth"]
    assert alpha.model.requests[0].envelopes[0]["redelivered"] == "true"
    assert alpha.status()["channel"] is None


def test_a_private_chat_stays_with_the_agent(alpha, discord, attach):
    client = attach(alpha)
    discord.say(dm := discord.dm("alpha"), "for you alone")
    discord.wait_for("echo: for you alone", dm)
    alpha.hear("for the team")
    client.wait_for("for the team")
    assert "for you alone" not in repr(client.messages)


def test_a_permission_request_is_answered_by_a_button(team, alpha, discord, attach):
    team.configure(team_chats=[discord.owner])
    alpha.reload()
    client = attach(alpha)
    discord.say(dm := discord.dm("alpha"), "clean up")
    client.wait_for("clean up")

    client.ask_permission(
        request_id="abcde", tool_name="Bash", description="Tidy", input_preview='{"command":"rm a"}'
    )
    prompt = discord.wait_for("rm a", dm)
    discord.click(prompt, "Allow once")
    until(lambda: client.verdicts)
    client.ask_permission(
        request_id="fghij", tool_name="Write", description="", input_preview='{"file_path":"/cut'
    )
    discord.click(discord.wait_for("/cut", dm), "Deny")
    until(lambda: len(client.verdicts) == 2)
    assert client.verdicts == [
        {"request_id": "abcde", "behavior": "allow"},
        {"request_id": "fghij", "behavior": "deny"},
    ]

    client.ask_permission(
        request_id="klmno", tool_name="Bash", description="", input_preview='{"command":"rm b"}'
    )
    prompt = discord.wait_for("rm b", dm)
    client.call("reply", chat_id=dm, text="leaving")
    client.process.stdin.close()
    assert client.process.wait() == 0
    until(lambda: not discord.fresh(prompt).buttons)


def test_a_running_turn_ends_first_and_the_terminal_outlasts_a_restart(team, alpha, discord, attach):
    alpha.model.will(gate := Gate(say("the service's answer")))
    alpha.hear("before")
    gate.wait()
    client = attach(alpha)
    gate.open()
    discord.wait_for("the service's answer")
    until(lambda: not alpha.claude_pids)

    alpha.restart()
    until(lambda: alpha.status()["channel"])
    alpha.hear("after")
    client.wait_for("after")
    team.advance(11 * 60)
    assert "from a terminal" in until(alpha.notices)[0]
    client.call("reply", chat_id=alpha.channel, text="the terminal's answer")
    assert alpha.said() == ["the service's answer", "the terminal's answer"]
    assert [message["content"] for message in client.messages] == ["after"]
