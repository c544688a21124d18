"""Promise 1: a message that should wake an agent reaches it, once."""

from counsel.testing import say, until


def heard(agent):
    return [item["text"] for request in agent.model.requests for item in request.envelopes]


def test_messages_sent_while_down_are_each_answered_once_in_their_chats(alpha, discord):
    """With a thread that was archived and a DM that did not exist."""
    alpha.stop()
    thread, elsewhere = discord.add_thread(alpha.channel, "topic"), discord.add_channel("elsewhere")
    chats = [thread, discord.dm("alpha"), alpha.channel, elsewhere]
    for number, chat in enumerate(chats):
        discord.say(chat, f"{alpha.mention} {number}")
    with discord.backend() as backend:
        backend.edit_channel(int(thread), {}, thread_metadata={"archived": True})
    alpha.start().wait_idle()
    alpha.restart().wait_idle()

    assert [alpha.said(chat) for chat in chats] == [[f"echo: @alpha {n}"] for n in range(len(chats))]


def test_a_first_start_answers_no_old_history(team):
    alpha = team.add("alpha")
    alpha.hear("from before")
    team.advance(5)
    alpha.start().restart().wait_idle()
    assert alpha.model.count == 0


def test_a_backlog_of_hundreds_arrives_whole_and_in_order_in_few_turns(team):
    alpha = team.add("alpha", reactions=False).start()
    alpha.stop()
    for number in range(350):
        alpha.hear(str(number))
    alpha.model.default = say("noted")
    alpha.start().wait_idle()

    assert heard(alpha) == [str(number) for number in range(350)]
    assert alpha.model.count == 4


def test_a_live_message_during_catch_up_and_then_a_crash_lose_nothing(alpha, discord):
    alpha.stop()
    for number in range(10):
        alpha.hear(str(number))
    with discord.failing("GET", "/channels/*/messages", 429):
        alpha.launch()
        until(lambda: any(call.status == 429 for call in discord.calls()))
        alpha.hear("10")
        until(lambda: alpha.status()["unread"] == 2)
        alpha.kill()
    alpha.model.default = say("noted")
    alpha.start().wait_idle()

    assert heard(alpha) == [str(number) for number in range(11)]


def test_a_message_that_arrives_three_times_runs_once(alpha, discord):
    message = alpha.hear("once")
    with discord.backend() as backend:
        backend.announce_message_create(backend.get_message(int(alpha.channel), int(message.id)))
    discord.wait_for("echo: once")
    discord.drop_gateway()
    until(lambda: alpha.status()["discord"]["reconnects"])
    alpha.wait_idle()

    assert heard(alpha) == ["once"]


def test_a_resumed_gateway_needs_no_new_login(alpha, discord):
    discord.drop_gateway(resumable=True)
    assert alpha.ask("in the gap").text == "echo: in the gap"
    assert alpha.bot.identifies == 1


def test_a_gateway_that_stops_acknowledging_is_replaced(team, discord):
    discord.gateway.heartbeat_interval = 0.2
    alpha = team.add("alpha").start()
    discord.gateway.heartbeat_interval = 40
    discord.mute_gateway()

    assert alpha.ask("anyone there").text == "echo: anyone there"
    assert "heartbeats" in alpha.status()["discord"]["last_drop"]


def test_what_is_older_than_catch_up_is_left_out_with_one_notice(team, alpha):
    alpha.stop()
    old = [alpha.hear("old one"), alpha.hear("old two")]
    team.advance(2 * 86400)
    alpha.hear("recent")
    alpha.start().wait_idle()
    alpha.restart().wait_idle()

    assert alpha.said() == ["echo: recent"]
    [notice] = alpha.notices()
    assert "2 older than 1d" in notice
    assert "`catch_up`" in team.ctl("why", old[0].link).stdout


def test_a_sender_past_the_rate_limit_is_refused_once_and_an_owner_never(team, discord):
    friend = discord.add_person("friend")
    alpha = team.add("alpha", allow={"users": [friend]}, reactions=False).start()
    alpha.stop()
    for number in range(65):
        alpha.hear(f"friend {number}", by=friend)
        alpha.hear(f"owner {number}")
    alpha.model.default = say("noted")
    alpha.start().wait_idle()

    assert len(heard(alpha)) == 60 + 65
    assert len(alpha.notices()) in (1, 2)  # one for each ten minutes
    assert "60 messages a minute" in alpha.notices()[0]
