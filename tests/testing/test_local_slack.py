"""The local Slack is as awkward as the real one, seen through slack_sdk alone."""

import asyncio
from contextlib import closing

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from counsel.testing import LocalSlack, until


@pytest.fixture
def slack():
    with closing(LocalSlack()) as slack:
        slack.front.rate_window = 0
        slack.add_bot("alpha")
        yield slack


@pytest.fixture
def web(slack):
    return AsyncWebClient(slack.bots["alpha"].token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
async def socket(slack, web):
    client = SocketModeClient(slack.bots["alpha"].app_token, web_client=web)
    client.requests = asyncio.Queue()
    client.socket_mode_request_listeners.append(lambda _, request: client.requests.put(request))
    await client.connect()
    await asyncio.to_thread(until, lambda: slack.sockets.connections)
    yield client
    await client.close()


async def take(socket, is_wanted):
    async with asyncio.timeout(60):
        while not is_wanted(request := await socket.requests.get()):
            pass
    return request


async def refusal(call):
    with pytest.raises(SlackApiError) as raised:
        await call
    return raised.value.response


async def test_errors_come_with_status_200_and_limits_with_429(slack, web):
    channel, closed = slack.add_channel("open"), slack.add_channel("closed", "private", members=[slack.owner])
    long = [{"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3001}}]
    for call, error in [
        (web.chat_postMessage(channel=closed, text="Hi"), "channel_not_found"),
        (web.chat_postMessage(channel=slack.add_channel("apart", members=[]), text="Hi"), "not_in_channel"),
        (web.chat_postMessage(channel=channel, text="Hi", blocks=long), "invalid_blocks"),
        (web.chat_postMessage(channel=channel, markdown_text="x" * 12_001), "msg_too_long"),
        (web.apps_connections_open(app_token=web.token), "not_allowed_token_type"),
    ]:
        answer = await refusal(call)
        assert (answer.status_code, answer["error"]) == (200, error)
    slack.bots["alpha"].scopes.remove("users:read")
    assert (await refusal(web.users_info(user=slack.owner)))["needed"] == "users:read"

    slack.front.rate_window = 600
    for _ in range(5):
        await web.chat_postMessage(channel=channel, text="Hi")
    answer = await refusal(web.chat_postMessage(channel=channel, text="Hi"))
    assert answer.status_code == 429 and int(answer.headers["Retry-After"]) > 0
    slack.kick("alpha")
    assert (await refusal(web.auth_test()))["error"] == "token_revoked"


async def test_history_is_paged_and_hides_replies_and_metadata(slack, web):
    one, two = slack.add_channel("one"), slack.add_channel("two")
    slack.methods.largest_page, slack.world.clock.offset = 2, 60
    first = slack.say(one, "a < b")
    slack.world.clock.offset = 0  # so that the next message comes at once, however slow this machine is
    assert slack.say(two, "elsewhere").raw["ts"] == first.raw["ts"]
    for text in "123":
        slack.say(one, text)
    metadata = {"event_type": "mark", "event_payload": {"n": 1}}
    await web.chat_postMessage(
        channel=one, markdown_text="**Hi**", thread_ts=first.raw["ts"], metadata=metadata
    )

    pages = [
        [m["text"] for m in page["messages"]] async for page in await web.conversations_history(channel=one)
    ]
    assert pages == [["3", "2"], ["1", "a &lt; b"]]
    for whole in (False, True):
        thread = await web.conversations_replies(channel=one, ts=first.raw["ts"], include_all_metadata=whole)
        _, reply = thread["messages"]
        assert (reply["metadata"] == metadata, reply["blocks"][0]["type"]) == (whole, "rich_text")
    assert [post.text for post in slack.messages(first.id)] == ["**Hi**"]


async def test_an_event_comes_again_until_it_is_acknowledged_also_after_a_reconnect(slack, socket):
    slack.say(slack.dm("alpha"), "Hello")
    first = await take(socket, lambda request: request.payload["event"].get("text") == "Hello")
    slack.drop_gateway(resumable=True)
    await asyncio.to_thread(until, lambda: slack.bots["alpha"].connections_opened > 1)
    slack.world.clock.offset += 64
    again = await take(socket, lambda request: request.payload["event_id"] == first.payload["event_id"])
    assert again.retry_attempt > 0 and again.envelope_id != first.envelope_id


async def test_a_click_is_answered_by_its_url_and_opens_one_form(slack, web, socket):
    button = {"type": "button", "action_id": "go", "text": {"type": "plain_text", "text": "Go"}}
    channel = slack.add_channel("open")
    await web.chat_postMessage(
        channel=channel, text="Card", blocks=[{"type": "actions", "elements": [button]}]
    )
    answer = slack.click(slack.messages(channel)[-1], "Go")
    slack.world.clock.offset -= 600  # a slow machine must not miss the three seconds
    payload = (await take(socket, lambda request: request.type == "interactive")).payload

    await AsyncWebhookClient(payload["response_url"]).send(text="For you", replace_original=False)
    assert (answer.text, answer.message.is_private) == ("For you", True)
    view = {"type": "modal", "title": {"type": "plain_text", "text": "Why?"}, "blocks": []}
    await web.views_open(trigger_id=payload["trigger_id"], view=view)
    again = await refusal(web.views_open(trigger_id=payload["trigger_id"], view=view))
    assert (answer.modal["title"]["text"], again["error"]) == ("Why?", "exchanged_trigger_id")


async def test_a_file_is_shared_later_and_downloads_only_with_the_token(slack, web):
    channel = slack.add_channel("open")
    uploaded = await web.files_upload_v2(channel=channel, filename="a.bin", content=b"\0\xff")
    assert not uploaded["file"]["shares"]
    assert until(lambda: slack.messages(channel))[0].files == {"a.bin": b"\0\xff"}
    async with aiohttp.ClientSession() as http:
        url = uploaded["file"]["url_private"]
        anonymous = await http.get(url)
        assert (anonymous.status, anonymous.content_type) == (200, "text/html")
        assert (
            await (await http.get(url, headers={"Authorization": f"Bearer {web.token}"})).read() == b"\0\xff"
        )
