"""Voice notes on their way to the model, with a stand-in for the speech API that reads the file as text."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
from aiohttp import web

from counsel.agent.checks import checked_config
from counsel.core.errors import ConfigError, CounselError
from counsel.core.sources import Source
from counsel.core.types import Attachment, Wake
from counsel.features.chat.voice import api, recordings
from counsel.testing import say, until, use
from counsel.testing.serving import LoopbackServer

KEY = "key-for-the-speech-stand-in"


class SpeechApi:
    def __init__(self):
        self.heard, self.is_open = [], threading.Event()
        self.is_open.set()
        app = web.Application()
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        self.server = LoopbackServer(app, 0)

    async def _transcribe(self, request):
        form = await request.post()
        assert (request.headers["Authorization"], form["model"]) == (f"Bearer {KEY}", "whisper-1")
        self.heard.append(words := form["file"].file.read().decode())
        await asyncio.to_thread(self.is_open.wait)
        if words == "garbled":
            return web.json_response({"error": {"message": "Invalid file format."}}, status=400)
        return web.json_response({"text": words})


@pytest.fixture
def speech():
    yield (stand_in := SpeechApi())
    stand_in.is_open.set()
    stand_in.server.close()


@pytest.fixture
def alpha(team, speech):
    agent = team.add("alpha", voice={"url": f"http://127.0.0.1:{speech.server.port}/v1", "secret": "speech"})
    agent.set_secret("speech", KEY)
    return agent.start()


def answer_with(discord, words, chat_id, after="0"):
    def look():
        found = discord.messages(chat_id, after=after)
        return [m for m in found if m.text.startswith("echo:") and words in m.text]

    return until(look, f"an answer with {words!r}")


def test_a_voice_note_is_heard_once_while_other_chats_go_on(discord, alpha, speech):
    discord.speak(alpha.channel, b"a stranger's words", 2, by=discord.add_person("stranger"))
    speech.is_open.clear()
    note = discord.speak(alpha.channel, b"restart the @everyone proxy", 2)
    until(lambda: speech.heard)
    discord.say(other := discord.add_channel("other"), f"{alpha.mention} meanwhile")
    answer_with(discord, "meanwhile", other)

    speech.is_open.set()
    answer_with(discord, "restart the @everyone proxy", alpha.channel)
    shown = discord.wait_for("I heard:\n> restart the @everyone proxy")
    assert (shown.raw["message_reference"]["message_id"], shown.pinged) == (note.id, [])

    again = alpha.hear("as I said", reply_to=note.id)
    answer_with(discord, "restart the", alpha.channel, after=again.id)
    assert speech.heard == ["restart the @everyone proxy"]
    assert len(alpha.notices()) == 1


@pytest.mark.integration
def test_a_recording_is_heard_by_every_route(discord, alpha):
    other = discord.add_channel("other")
    for chat_id in (discord.add_thread(alpha.channel, "topic"), discord.dm("alpha")):
        discord.speak(chat_id, f"spoken in {chat_id}".encode(), 2)
        answer_with(discord, f"spoken in {chat_id}", chat_id)

    overheard = discord.speak(other, b"spoken before the mention", 2)
    discord.say(other, f"{alpha.mention} see above")
    answer_with(discord, "spoken before the mention", other)

    alpha.hear("", files={"Memo.M4A": b"an uploaded memo"})
    answer_with(discord, "an uploaded memo", alpha.channel)

    alpha.wait_idle()
    alpha.hear("", reference={"type": 1, "channel_id": other, "message_id": overheard.id})
    answer_with(discord, "spoken before the mention", alpha.channel)

    alpha.wait_idle()
    alpha.stop()
    discord.speak(alpha.channel, b"spoken while it was down", 2)
    alpha.start()
    answer_with(discord, "spoken while it was down", alpha.channel)


@pytest.mark.integration
def test_the_sender_and_the_model_are_told_what_was_not_heard(discord, alpha, speech):
    def told(sound, seconds, reason):
        discord.speak(alpha.channel, sound, seconds)
        assert discord.wait_for(reason).is_notice
        alpha.wait_idle()
        assert any(reason in request.new_text for request in alpha.model.requests)

    told(b"garbled", 2, "HTTP 400: Invalid file format")
    told(b" ", 2, "no speech")
    told(b"a lecture", 601, "longer than the limit of 10m")
    alpha.configure(voice={})
    alpha.reload()
    told(b"hello", 2, "Hearing is not set up")
    assert speech.heard == ["garbled", " "]


@pytest.mark.integration
def test_a_deleted_note_is_neither_shown_nor_kept(discord, alpha, speech):
    early = discord.speak(alpha.channel, b"deleted afterwards", 2)
    answer_with(discord, "deleted afterwards", alpha.channel)
    discord.delete(early)
    speech.is_open.clear()
    late = discord.speak(alpha.channel, b"deleted meanwhile", 2)
    until(lambda: len(speech.heard) == 2)
    until(lambda: "being read" in alpha.status()["doing"])
    discord.delete(late)
    until(lambda: not alpha.status()["queue"])
    assert not alpha.status()["doing"]
    alpha.wait_idle()
    speech.is_open.set()

    discord.speak(alpha.channel, b"kept", 2)
    answer_with(discord, "kept", alpha.channel)
    assert not [text for text in alpha.notices() if "meanwhile" in text]
    with closing(sqlite3.connect(alpha.dirs.database)) as db:
        assert db.execute("SELECT text FROM voice_transcripts").fetchall() == [("kept",)]


@pytest.mark.integration
def test_a_transcript_goes_after_30_days_though_no_other_note_comes(team, discord, alpha):
    discord.speak(alpha.channel, b"for a month", 2)
    answer_with(discord, "for a month", alpha.channel)
    team.advance(31 * 86400)
    with closing(sqlite3.connect(alpha.dirs.database)) as db:
        until(lambda: not db.execute("SELECT 1 FROM voice_transcripts").fetchall(), "the transcript to go")


@pytest.mark.integration
def test_a_spoken_yes_approves_nothing(discord, alpha):
    alpha.configure(permissions={"mode": "ask"})
    alpha.reload()
    alpha.model.will(use("Bash", command="touch done"), say("over"))
    alpha.hear("go")
    card = discord.wait_for("touch done")
    discord.speak(alpha.channel, b"yes", 1, reply_to=card.id)
    discord.wait_for("I heard:\n> yes")
    assert len(alpha.control("approvals")["pending"]) == 1
    assert not (alpha.dirs.workspace / "done").exists()


def file(name="a.ogg", kind="audio/ogg", size=1, seconds=0):
    return Attachment("1", name, size, kind, "", seconds=seconds)


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("voice-message.ogg", "audio/ogg", True),
        ("MEMO.M4A", "application/octet-stream", True),
        ("talk.opus", "application/ogg", True),
        ("list.m3u", "audio/x-mpegurl", False),
        ("clip.mp4", "video/mp4", False),
        ("notes.ogg", "text/plain", False),
    ],
)
def test_recordings_are_told_from_other_files(name, kind, expected):
    assert recordings.is_recording(file(name, kind)) is expected


def test_what_is_over_a_limit_or_from_a_watched_bot_is_not_fetched():
    assert recordings.refusal(file(size=25 << 20, seconds=600), 9, 600) is None
    assert "25 MiB" in recordings.refusal(file(size=(25 << 20) + 1), 0, 600)
    assert "At most 10" in recordings.refusal(file(), 10, 600)
    assert not recordings.recordings_of(Wake("1", "2", "", Source.WATCH, attachments=(file(),)))


@pytest.mark.parametrize(
    ("status", "body", "problem"),
    [
        (200, b"<html>", "holds no text"),
        (200, b"[]", "holds no text"),
        (401, b'{"error": {"message": "Wrong key sk-12"}}', r"HTTP 401\. An owner should check the key"),
        (500, b'{"error": "out of memory"}', "HTTP 500: out of memory"),
    ],
)
def test_an_answer_without_text_is_explained(status, body, problem):
    with pytest.raises(CounselError, match=problem):
        api.text_in(status, body)


def test_check_refuses_settings_that_cannot_work(team):
    agent, url = team.add("alpha"), "http://127.0.0.1:1/v1"
    for voice, problem in [
        ({"model": "whisper-1"}, "set voice.url too"),
        ({"secret": "speech"}, "set voice.url too"),
        ({"url": url, "secret": "discord-token"}, "not for a speech API"),
        ({"url": url, "secret": "absent"}, "no secret has that name"),
    ]:
        agent.configure(voice=voice)
        with pytest.raises(ConfigError, match=problem):
            checked_config(team.paths, "alpha")


@pytest.mark.parametrize("platform_name", ["slack"])
def test_a_voice_clip_on_slack_is_heard_and_answered_in_its_thread(team, alpha, speech):
    clip = team.slack.speak(alpha.channel, b"restart the proxy", 2)
    answer_with(team.slack, "restart the proxy", clip.id)
    team.slack.wait_for("I heard:", clip.id)
