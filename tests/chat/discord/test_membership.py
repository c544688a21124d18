"""What Discord tells a bot about the server changes with its place there."""

from counsel.testing import until


def test_a_channel_that_the_bot_may_not_view_has_no_name_until_a_role_opens_it(team, alpha, discord):
    private, crew = discord.add_channel("private"), discord.add_role("crew", 1 << 3)
    discord.deny(private, alpha.id, "view_channel")
    assert alpha.ask(f"see <#{private}>").text == f"echo: see <#{private}>"

    with discord.backend() as backend:
        backend.add_member_role(int(discord.server_id), int(alpha.id), int(crew))
    assert alpha.ask(f"see <#{private}>").text == f"echo: see #private ({private})"
    team.configure(team_chats=[private])
    alpha.reload()
    assert alpha.call("fetch_messages", channel=private) == "(no messages)"


def test_a_kicked_bot_says_so_and_works_again_once_it_is_invited(alpha, discord):
    discord.kick("alpha")
    until(lambda: "removed from the server; invite it: https://" in alpha.status()["doing"])
    assert not alpha.status()["discord"]["connected"]

    discord.invite("alpha")
    later = discord.add_channel("later")
    assert alpha.ask(f"see <#{later}>").text == f"echo: see #later ({later})"
    assert alpha.status()["healthy"]


def test_an_event_that_discord_py_cannot_read_stops_nothing(alpha, discord):
    with discord.backend() as backend:
        backend.emit("CHANNEL_UPDATE", {"id": alpha.channel, "guild_id": discord.server_id, "type": 0})
    assert alpha.ask("still there?").text == "echo: still there?"
    assert "cannot read a CHANNEL_UPDATE" in alpha.log
