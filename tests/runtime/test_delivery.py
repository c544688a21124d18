"""Promise 2: a stored reply is posted once."""

import pytest

from counsel.core.errors import CounselError
from counsel.testing import Gate, reply, say, until, use

SECRET = "3f2b8c1e-9a47-4d6b-8e15-7c0d2a9f5b31"


def test_a_long_text_is_split_within_the_rate_limit_and_its_rest_attached(alpha, discord):
    discord.front.rate_window = 0.5
    lines = [f"line {number} " + "😀" * 40 for number in range(400)]
    alpha.call("reply", chat_id=alpha.channel, text="\n".join(lines))

    posts = alpha.posts()
    assert len(posts) == 8
    rest = posts[-1].files["rest-of-message.md"].decode()
    assert "\n".join([*alpha.said(), rest]).splitlines() == lines
    assert 429 not in [call.status for call in discord.calls()]


def test_everyone_and_roles_are_pinged_only_where_configured(alpha, discord):
    role = discord.add_role("crew")
    discord.invite("alpha", 309237763136 | 1 << 17)
    text = f"@everyone <@&{role}> <@{discord.owner}>"
    alpha.call("reply", chat_id=alpha.channel, text=text)
    alpha.configure(pings={"roles": [role], "everyone": True})
    alpha.reload()
    alpha.call("reply", chat_id=alpha.channel, text=text)

    assert [post.pinged for post in alpha.posts()] == [[discord.owner], [discord.owner, role, "everyone"]]


def test_a_secret_is_masked_in_posts_files_edits_and_logs(team):
    alpha = team.add("alpha", log_level="debug")
    alpha.set_secret("deploy-key", SECRET + "\n")
    alpha.start()
    (alpha.dirs.workspace / "out.txt").write_text(f"key={SECRET}")
    alpha.model.will(reply("x" * 1970 + SECRET, files=["out.txt"]), use("Bash", command="true"), say(SECRET))
    last = alpha.ask(f"is it {SECRET}?")
    alpha.call("edit_message", chat_id=alpha.channel, message_id=last.id, text=f"still {SECRET}")

    assert alpha.said() == ["x" * 1970 + "[secret]", "still [secret]"]
    assert alpha.posts()[0].files == {"out.txt": b"key=[secret]"}
    assert "is it [secret]?" in alpha.log


@pytest.mark.parametrize("status", [None, 429, 502])
def test_a_post_that_meets_a_passing_fault_appears_once(alpha, discord, status):
    discord.fail("POST", "/channels/*/messages", status)
    alpha.call("reply", chat_id=alpha.channel, text="once")
    alpha.wait_idle()
    assert alpha.said() == ["once"]
    assert len(discord.calls("POST", "/messages")) == 2


def test_a_lost_answer_is_found_in_history_after_discord_forgot_the_nonce(team, alpha, discord):
    with discord.failing("POST", "/channels/*/messages", None):
        assert alpha.call("reply", chat_id=alpha.channel, text="once").startswith("queued")
        alpha.kill()
    team.advance(3600)
    alpha.start().wait_idle()
    assert alpha.said() == ["once"]


def test_a_reply_that_is_due_while_discord_is_down_is_queued_and_posted_afterwards(team, alpha, discord):
    alpha.model.will(gate := Gate())
    alpha.hear("hello")
    gate.wait()
    with discord.down():
        gate.open()
        alpha.model.wait_for("queued")
        team.advance(60)
    discord.wait_for("echo: hello")
    alpha.wait_idle()
    assert [post.text for post in alpha.posts()] == ["echo: hello"]


def test_a_permanent_refusal_reaches_model_and_owner_and_blocks_no_other_chat(alpha, discord):
    closed, locked = discord.add_channel("closed"), discord.add_thread(alpha.channel, "locked")
    discord.deny(closed, alpha.id, "send_messages")
    with discord.backend() as backend:
        backend.edit_channel(int(locked), {}, thread_metadata={"locked": True})
    with pytest.raises(CounselError, match="Thread is locked"):
        alpha.call("reply", chat_id=locked, text="hello")
    alpha.model.will(say("an answer that cannot be posted"))
    discord.say(closed, f"{alpha.mention} hello")

    assert discord.wait_for(f"cannot post in <#{closed}>", alpha.channel).pinged == [discord.owner]
    assert alpha.ask("and here?").text == "echo: and here?"
    discord.say(closed, f"{alpha.mention} did you answer?")
    assert "Missing Permissions" in alpha.model.wait_for("did you answer?").new_text


def test_a_reply_loses_only_its_quote_with_a_bad_id_or_without_read_message_history(alpha, discord):
    assert "sent" in alpha.call("reply", chat_id=discord.dm("alpha"), text="unquoted", reply_to="0")
    quoted = discord.say(closed := discord.add_channel("no-history"), "hello")
    discord.deny(closed, alpha.id, "read_message_history")
    alpha.call("reply", chat_id=closed, text="an answer", reply_to=quoted.id)
    assert not discord.wait_for("an answer").raw.get("message_reference")


def test_files_that_are_too_large_together_are_refused_before_anything_is_posted(alpha):
    (alpha.dirs.workspace / "part.bin").write_bytes(bytes(9 << 20))
    with pytest.raises(CounselError, match="24 MiB together"):
        alpha.call("reply", chat_id=alpha.channel, text="here", files=["part.bin"] * 3)
    assert alpha.posts() == []


def test_the_owner_gets_a_dm_when_the_home_channel_is_closed(alpha, discord):
    discord.deny(alpha.channel, alpha.id, "send_messages")
    with pytest.raises(CounselError, match="Missing Permissions"):
        alpha.call("reply", chat_id=alpha.channel, text="hello")
    discord.wait_for("cannot post in", discord.dm("alpha"))


def test_status_is_unhealthy_while_a_post_is_stuck_or_the_home_channel_is_hidden(team, alpha, discord):
    with discord.failing("POST", "/channels/*/messages", 503):
        alpha.call("reply", chat_id=alpha.channel, text="late")
        team.advance(600)
        assert "a post has been unsent for 10m" in alpha.status()["problems"][0]
    discord.wait_for("late")
    discord.deny(alpha.channel, alpha.id, "view_channel")
    until(lambda: "deaf" in str(alpha.status()["problems"]))
    assert team.ctl("status").returncode == 1
