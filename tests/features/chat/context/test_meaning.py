"""Every kind of message reaches the model with its meaning."""

import base64
import io
import random

from PIL import Image
from simcord.backend.models import MessageSticker, Poll, PollAnswer

from counsel.testing import Gate, say, until


def test_each_kind_of_message(alpha, discord):
    alpha.model.default = say("ok")
    other, crew = discord.add_channel("other"), discord.add_role("crew")
    source = discord.say(other, "the original words")

    def seen(text="", **options):
        alpha.ask(text, **options)
        return alpha.model.requests[-1].envelopes[-1]

    names = seen(f"<@{discord.owner}> <@&{crew}> <#{other}>")
    assert names["text"] == f"@owner @crew #other ({other})"
    assert seen("why?", reply_to=alpha.posts()[0].id)["quote"] == "alpha: ok"
    forward = {"type": 1, "channel_id": other, "message_id": source.id}
    assert seen(reference=forward)["text"] == "[forwarded] the original words"
    embed = {"title": "Build", "fields": [{"name": "State", "value": "red"}]}
    assert seen(embeds=[embed])["text"] == "[embed] Build\nState: red"
    container = {"type": 17, "components": [{"type": 10, "content": "inside a container"}]}
    assert seen(components=[container], flags=1 << 15)["text"] == "inside a container"
    poll = Poll("Lunch?", [PollAnswer(1, "Soup"), PollAnswer(2, "Salad")], "2100-01-01T00:00:00+00:00")
    assert seen(poll=poll)["text"] == "[poll] Lunch?: Soup | Salad"
    assert seen(stickers=[MessageSticker(1, "wave", 1, int(discord.server_id))])["text"] == "[sticker] wave"
    assert seen("see:", files={"message.txt": "a long\npaste é".encode()})["text"] == "see:\na long\npaste é"
    assert seen(files={"a.pdf": b"%PDF"})["attachments"] == "a.pdf (application/pdf, 4 bytes)"

    discord.say(other, f"<@&{alpha.bot.role_id}> by your role")
    by_role = alpha.model.wait_for("by your role")
    assert "mentions_me" not in by_role.envelopes[0]  # it appears only as "false"
    assert "the original words</overheard>" in by_role.new_text

    thread = discord.add_thread(other, "topic", starter=discord.say(other, "how the thread began").id)
    discord.say(thread, f"{alpha.mention} in the thread")
    assert "how the thread began" in alpha.model.wait_for("in the thread").new_text
    post = discord.add_thread(discord.add_channel("help", "forum"), "printer")
    with discord.backend() as backend:
        starter = backend.prepare_message(int(post), int(discord.owner), "it is on fire")
        starter.id = int(post)
        backend.commit_message(starter, broadcast=False)
    discord.say(post, f"{alpha.mention} in the forum")
    assert "it is on fire" in alpha.model.wait_for("in the forum").new_text


def test_an_edit_or_deletion_before_the_turn_takes_effect_even_while_down(alpha, discord):
    alpha.model.will(gate := Gate())
    discord.say(discord.dm("alpha"), "busy")
    gate.wait()
    messages = [alpha.hear(text) for text in ("typo", "regret", "typo again", "regret again")]
    discord.edit(messages[0], "corrected")
    discord.delete(messages[1])
    until(lambda: (alpha.control("why", message_id=messages[1].id) or {}).get("state") == "dropped")
    alpha.stop()
    discord.edit(messages[2], "corrected again")
    discord.delete(messages[3])
    alpha.start().wait_idle()

    assert alpha.said(alpha.channel) == ["echo: corrected", "echo: corrected again"]

    mate = discord.add_person("mate", is_bot=True)
    alpha.configure(teammates={"mate": mate})
    alpha.reload()
    discord.command(other := discord.add_channel("other"), "alpha", "pause").acknowledged()
    forgotten, mistaken = discord.say(other, "look"), discord.say(other, f"{alpha.mention} test")
    discord.edit(forgotten, f"{alpha.mention} look")
    discord.edit(mistaken, f"<@{mate}> test")
    alpha.wait_idle()
    assert [entry["text"] for entry in alpha.control("queue")] == ["@alpha look"]


def test_a_huge_photo_is_shrunk_and_a_corrupt_one_is_refused_with_a_reason(team, alpha):
    """They wait so long that their addresses expire."""
    exif, photo = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # taken upright
    noise = Image.frombytes("RGB", (4000, 3000), random.Random(1).randbytes(36_000_000))
    noise.save(photo, "JPEG", quality=98, subsampling=0, exif=exif)
    assert photo.tell() > 20_000_000
    alpha.model.will(gate := Gate())
    team.discord.say(team.discord.dm("alpha"), "busy")
    gate.wait()
    alpha.hear("look", files={"phone.jpg": photo.getvalue(), "broken.png": b"\x89PNG\r\n\x1a\nbroken"})
    alpha.hear("hi")
    until(lambda: alpha.status()["queue"] == 2)
    team.advance(2 * 86400)
    gate.open()

    team.discord.wait_for("echo: hi")
    request = alpha.model.wait_for(">look<")
    [image] = [block["source"]["data"] for block in request.new_blocks if block["type"] == "image"]
    assert Image.open(io.BytesIO(base64.b64decode(image))).size == (1176, 1568)
    assert "broken.png" in request.new_text and "It is damaged" in request.new_text
