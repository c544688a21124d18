from counsel.testing import until

ECHO = """
actions:
  - key: echo
    kind: message_send
    params: {content: "!say {{user.mention}} {{user.name}}: {{match.mention}}"}
    requires: {not: {role: "MUTED"}}
  - key: note
    kind: message_send
    params: {content: "{{reaction.emoji|thread}} {{channel.name}} {{user.name}}"}
  - key: idea
    kind: thread_create
    params: {channel_id: "FORUM", name: idea, content: "{{user.mention}} {{message.content}}"}
triggers:
  - {key: idea, event: message, match: "^!idea", action: idea}
  - {key: echo, event: message, match: "(?s)^!say (?P<mention>.*)", action: echo}
  - {key: slow, event: message, match: "^(a+)+$", action: note}
  - {key: star, event: reaction, emoji: ⭐, action: note}
  - {key: unstar, event: reaction_remove, emoji: ⭐, action: note}
  - {key: thread, event: thread, match: "^bug", channel_id: "LOUNGE", action: note}
"""
TUG_OF_WAR = """
actions:
  - {key: take, kind: member_role_remove, params: {role_id: "{{role.id}}"}}
  - {key: give, kind: member_role_add, params: {role_id: "{{role.id}}"}}
  - {key: bye, kind: message_send, params: {channel_id: "HOME", content: "{{user.name}} left"}}
triggers:
  - {key: got, event: role_add, role_id: "ROPE", action: take}
  - {key: lost, event: role_remove, role_id: "ROPE", action: give}
  - {key: left, event: member_leave, action: bye}
"""
COUNT = {"key": "count", "kind": "counter_add", "params": {"name": "roles"}}


def test_members_set_triggers_off_and_their_text_stays_text(team, alpha, discord):
    lounge, muted, beta = discord.add_channel("lounge"), discord.add_role("muted"), team.add("beta")
    member, silenced = discord.add_person("{{server.id}}"), discord.add_person("bob", [muted])
    forum = discord.add_channel("ideas", "forum")
    alpha.configure(pings={"everyone": True, "roles": [muted]})
    alpha.reload()
    discord.say(lounge, "!say too early", by=member)
    alpha.wait_idle()
    team.advance(5)
    alpha.load(ECHO.replace("MUTED", muted).replace("LOUNGE", lounge).replace("FORUM", forum))

    discord.say(lounge, "a" * 1900 + "!", by=member)
    discord.say(lounge, "!say no", by=silenced)
    text = f"@everyone <@&{muted}> <@{silenced}> {{{{user.id}}}}"
    asked = discord.say(lounge, f"!say {text} {beta.mention} <@&{beta.bot.role_id}>", by=member)
    echo = discord.wait_for("!say", lounge)
    assert echo.text == f"!say <@{member}> {{{{server.id}}}}: {text} (@{beta.id}) (@&{beta.bot.role_id})"
    assert echo.pinged == [member]
    discord.say(lounge, f"!idea <@&{beta.bot.role_id}>", by=member)
    assert discord.wait_for(f"<@{member}> !idea (@&{beta.bot.role_id})").pinged == [member]

    discord.react(asked, "👍", by=silenced)
    discord.react(asked, "⭐", by=silenced)
    discord.wait_for("⭐ lounge bob")
    with discord.backend() as backend:
        backend.remove_reaction(int(lounge), int(asked.id), "⭐", int(silenced))
    discord.add_thread(lounge, "idea")
    discord.add_thread(alpha.channel, "bug elsewhere")
    discord.wait_for("thread bug 1 owner", discord.add_thread(lounge, "bug 1"))
    assert alpha.outcomes("triggers/unstar", 1) == ["done"]

    alpha.stop()
    discord.say(lounge, "!say while you were away", by=member)
    alpha.start()
    assert [outcome[:7] for outcome in alpha.outcomes("triggers/echo", 3)] == ["refused", "done", "done"]
    assert len(alpha.posts()) == 6
    assert alpha.model.count == 0


def test_role_triggers_that_undo_each_other_come_to_an_end(alpha, discord):
    rope, other = discord.add_role("rope"), discord.add_role("other")
    member = discord.add_person("ann", [other])
    alpha.load(TUG_OF_WAR.replace("ROPE", rope).replace("HOME", alpha.channel))
    until(lambda: alpha.bot.identifies == 2 and alpha.status()["registry"]["tracks_roles"])

    alpha.give(member, rope)
    assert alpha.outcomes("triggers/lost", 2) == [
        "done",
        "stopped: role triggers have set each other off too often",
    ]
    assert alpha.outcomes("triggers/got", 2) == ["done", "done"]
    assert alpha.roles_of(member) == {other}

    alpha.load({"triggers": [{"key": "any", "event": "role_add", "action": "count"}], "actions": [COUNT]})
    collector = discord.add_person("bob")
    for number in range(21):
        alpha.give(collector, discord.add_role(f"r{number}"))
    assert [outcome[:4] for outcome in alpha.outcomes("triggers/any", 21)] == ["done"] * 20 + ["stop"]

    with discord.backend() as backend:
        backend.remove_member(int(discord.server_id), int(member))
    discord.wait_for("ann left")
