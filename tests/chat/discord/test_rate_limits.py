"""Some of Discord's buckets last for minutes or days."""

import asyncio

import pytest

from counsel.chat.discord.rest import Rest
from counsel.core.errors import Unavailable


@pytest.fixture
def with_rest(discord):
    """Runs a coroutine function with a bot's client and a channel."""
    bot, channel = discord.add_bot("alpha"), discord.add_channel("general")

    async def run(test):
        rest = Rest(discord.api_url, bot.token)
        try:
            await test(rest, channel)
        finally:
            await rest.close()

    return lambda test: asyncio.run(run(test))


async def open_thread(rest, channel, name):
    body = {"name": name, "type": 11}
    return (await rest.request("POST", "/channels/{channel_id}/threads", channel_id=channel, json=body))[
        "name"
    ]


def test_a_bucket_that_resets_late_is_used_to_its_last_request_and_then_says_how_long(discord, with_rest):
    discord.front.limits["threads"] = 3, 7200

    async def test(rest, channel):
        assert await asyncio.gather(*(open_thread(rest, channel, name) for name in "abc")) == list("abc")
        with pytest.raises(Unavailable, match=r"rate limit allows no more of this for (2h|1h 59m)"):
            await open_thread(rest, channel, "d")
        assert await open_thread(rest, discord.add_channel("other"), "e") == "e"

    with_rest(test)
    assert [call.status for call in discord.calls("POST")] == [200] * 4


def test_nothing_is_asked_again_before_a_long_retry_after_is_over(discord, with_rest):
    discord.fail("POST", "/channels/*/threads", 429).retry_after = 7200

    async def test(rest, channel):
        for _ in range(3):
            with pytest.raises(Unavailable, match="rate limit"):
                await open_thread(rest, channel, "a")

    with_rest(test)
    assert len(discord.calls("POST")) == 1


def test_a_request_that_is_cancelled_during_the_global_limit_blocks_no_later_one(discord, with_rest, caplog):
    fault = discord.fail("POST", "/channels/*/typing", 429)
    fault.retry_after, fault.is_global = 29, True

    async def test(rest, channel):
        typing = asyncio.create_task(rest.typing(channel))
        while "Global rate limit" not in caplog.text and not typing.done():
            await asyncio.sleep(0.01)
        assert typing.cancel()
        assert await open_thread(rest, channel, "a") == "a"

    with_rest(test)
