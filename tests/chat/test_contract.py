"""What every chat adapter must do. To test a new one, add it to the fixtures `kind` and `place`."""

import asyncio
import secrets
from contextlib import closing
from dataclasses import dataclass, field, replace

import pytest

from counsel.chat import incoming, platform
from counsel.chat.adapters import platform_for
from counsel.chat.local import LocalChats
from counsel.config.load import load_config
from counsel.core import clock, markup
from counsel.core.components import NOBODY, Button, rows
from counsel.core.errors import CounselError, Refused
from counsel.core.redaction import Redactor
from counsel.core.types import Post, Upload
from counsel.store.database import Database
from counsel.store.local_messages import LocalMessages

SECRET = "a-configured-secret"


@dataclass
class Recorder:
    received: asyncio.Queue = field(default_factory=asyncio.Queue)

    def receive(self, event):
        self.received.put_nowait(event)

    async def next(self, *kinds):
        while not isinstance(event := await self.received.get(), kinds):
            pass
        return event

    async def complete(self, message):
        return message

    def has_record_of(self, message_id):
        return False

    def waiting_messages(self):
        return []

    async def review_waiting(self):
        pass

    def run_in_background(self, work):
        return asyncio.ensure_future(work)


@dataclass
class Place:
    adapter: platform.Adapter
    recorder: Recorder
    chats: list
    write: object  # has a person write this text in this chat

    def parts(self, post):
        bodies, files = self.adapter.render(post, lambda texts: texts)
        return [
            platform.Part(
                post.chat_id,
                {**body, "nonce": secrets.token_hex(12)},
                files if body is bodies[-1] else (),
                None,
                lambda _: None,
                lambda _: False,
            )
            for body in bodies
        ]

    async def post(self, text, chat=0, **options):
        sent = [await self.adapter.send(part) for part in self.parts(Post(self.chats[chat], text, **options))]
        return [await self.adapter.message(self.chats[chat], item.message_id) for item in sent]


@pytest.fixture(params=["discord", "slack", "local"])
def kind(request):
    return request.param


@pytest.fixture
def platform_name(kind):
    return "discord" if kind == "local" else kind


@pytest.fixture
async def place(kind, team):
    alpha, redactor, recorder = team.add("alpha"), Redactor([SECRET]), Recorder()
    config = load_config(team.paths, "alpha")
    with closing(Database(team.home / "state.db")) as db:
        if kind != "local":
            adapter = platform_for(lambda: config, db, redactor)
            place = Place(adapter, recorder, [alpha.channel, team.chat.add_channel("other")], team.chat.say)
        else:
            adapter = LocalChats(LocalMessages(db), redactor, alpha.id)
            place = Place(
                adapter, recorder, ["shell:1", "dashboard:2"], lambda *said: adapter.write(*said, "ann")
            )
        running = asyncio.create_task(adapter.run(recorder))
        await (recorder.next(incoming.CaughtUp) if kind != "local" else asyncio.sleep(0))
        yield place
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


async def test_it_describes_its_own_chats_and_claims_no_other(place):
    assert isinstance(place.adapter, platform.Adapter)
    for chat_id in place.chats:
        chat = await place.adapter.describe(chat_id)
        assert chat.id == chat_id and chat.name and place.adapter.is_id(chat_id)
        assert place.adapter.capabilities(chat_id).post
    assert not any(map(place.adapter.is_id, ("", "#general", "elsewhere:1")))


async def test_what_a_person_writes_arrives_as_a_typed_event(place):
    place.write(place.chats[1], "Grüße, 世界")
    message = (await place.recorder.next(incoming.MessageArrived, incoming.OperatorWrote)).message
    assert (message.chat.id, message.text, message.is_bot) == (place.chats[1], "Grüße, 世界", False)
    assert message.author_name and message.sent_at == pytest.approx(clock.now(), abs=600)


async def test_a_part_that_is_sent_again_is_posted_once(place):
    [part] = place.parts(Post(place.chats[0], "Once"))
    tries = []
    first = await place.adapter.send(replace(part, record_try=tries.append))
    assert await place.adapter.send(replace(part, first_tried_at=next(iter(tries), None))) == first


async def test_message_ids_are_unique_across_chats(place):
    posts = [*await place.post("Same"), *await place.post("Same"), *await place.post("Same", chat=1)]
    assert len({message.id for message in posts}) == 3


async def test_a_long_post_arrives_whole_with_its_file(place):
    words = [f"word{number}" for number in range(1000)]
    messages = await place.post(" ".join(words), files=(Upload("data.bin", b"\0\xff" + SECRET.encode()),))
    assert " ".join(message.text for message in messages).split() == words
    [file] = messages[-1].attachments
    data = await place.adapter.download(file, 1000)
    assert file.name == "data.bin" and data.startswith(b"\0\xff") and SECRET.encode() not in data
    with pytest.raises(CounselError, match="limit"):
        await place.adapter.download(file, 1)


async def test_it_takes_neutral_times_and_buttons(place):
    [message] = await place.post(f"Due {markup.date(1798761600)}", components=rows(Button("Go", "go:1")))
    assert "1798761600" in message.markup or "2027-01-01" in message.text


async def test_a_message_can_be_edited_and_deleted(place):
    adapter, chat_id = place.adapter, place.chats[0]
    [message] = await place.post("Before")
    await adapter.edit(chat_id, message.id, "After", NOBODY, keep_buttons=False)
    assert (await adapter.message(chat_id, message.id)).text == "After"
    if link := adapter.link(chat_id, message.id):
        assert adapter.chat_of_link(link) == chat_id and link != adapter.link(chat_id, "")
    await adapter.delete(chat_id, message.id)
    with pytest.raises(Refused) as refusal:
        await adapter.message(chat_id, message.id)
    assert refusal.value.is_gone


async def test_a_message_cannot_be_reached_by_way_of_another_chat(place):
    [message] = await place.post("Private")
    with pytest.raises(Refused):
        await place.adapter.message(place.chats[1], message.id)
    with pytest.raises(Refused):
        await place.adapter.delete(place.chats[1], message.id)


async def test_each_capability_comes_with_its_protocol(place):
    can = place.adapter.capabilities(place.chats[0])
    protocols = platform.History, platform.Reactions, platform.Typing
    assert [can.read_history, can.react, can.show_typing] == [isinstance(place.adapter, p) for p in protocols]
