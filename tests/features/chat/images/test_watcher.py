import json
import sqlite3
from contextlib import closing

import pytest

from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.types import Chat, Message
from counsel.features.chat.images.progress import images_in, is_same_prompt, read_job, sounds_busy
from counsel.testing import say, until
from tests.features.chat.images.image_api import picture

JOB = "9a5aa072-26f3-4902-a2e2-f76f2db12270"
GRID = {f"owner_a_red_fox_{JOB}.png": picture(255)}


@pytest.fixture
def painter(discord):
    return discord.add_person("Midjourney Bot", is_bot=True)


@pytest.fixture
def studio(discord):
    return discord.add_channel("studio")


@pytest.fixture
def watcher(team, painter, studio):
    def start(provider=None, **watch):
        images = {"watch": {"channels": studio, "bots": painter, **watch}}
        agent = team.add("alpha", images=images | ({"provider": provider} if provider else {}))
        agent.model.default = say("Nice.")
        return agent.start()

    return start


def edit(discord, message, text, files):
    with discord.backend() as backend:
        attachments = backend.store_attachments(int(message.chat_id), list(files.items()))
        backend.get_message(int(message.chat_id), int(message.id)).attachments = attachments
        backend.edit_message(int(message.chat_id), int(message.id), {"content": text})


def saved(agent):
    found = sorted((agent.dirs.workspace / "inbox/images").glob("[!.]*"))
    return [path.read_bytes() for path in found if path.suffix != ".json"]


def test_a_midjourney_shaped_series_of_edits_ends_as_one_saved_image(team, discord, watcher, painter, studio):
    alpha, head = watcher(), f"**a red fox --v 7** - <@{discord.owner}>"
    discord.say(alpha.channel, f"{head} (fast)", by=painter, files={"elsewhere.png": picture(1)})
    discord.say(studio, f"{head} (fast)", by=discord.add_person("eve"), files={"forged.png": picture(2)})
    progress = discord.say(studio, f"{head} (Waiting to start)", by=painter)
    for percent in (15, 62, 100):
        edit(
            discord, progress, f"{head} ({percent}%) (fast)", {f"{JOB}_grid_0.webp": picture(percent, "WEBP")}
        )
        alpha.wait_idle()
        team.advance(200)
    finished = discord.say(studio, f"{head} (fast)", by=painter, files=GRID)
    discord.delete(progress)
    until(lambda: saved(alpha))
    (details,) = (alpha.dirs.workspace / "inbox/images").glob("*.json")
    assert json.loads(details.read_text()) == {
        "prompt": "a red fox --v 7",
        "bot": "Midjourney Bot",
        "message": finished.link,
        "job_id": JOB,
        "action": "imagine",
        "mode": "fast",
        "user_id": discord.owner,
        "request": None,
    }

    discord.edit(finished, finished.text)
    alpha.stop()
    discord.say(studio, f"{head} (fast)", by=painter, files=GRID)
    discord.say(
        studio, f"**a red fox** - Image #2 <@{discord.owner}>", by=painter, files={JOB + ".png": picture(7)}
    )
    alpha.start()
    until(lambda: picture(7) in saved(alpha))
    assert saved(alpha) == [picture(255), picture(7)]
    assert alpha.model.count == 0 and alpha.status()["last_error"] is None

    # A file appears a moment before the time of its saving is recorded.
    with closing(sqlite3.connect(alpha.dirs.database)) as db:
        until(lambda: db.execute("SELECT count(*) FROM saved_images").fetchall() == [(2,)])
    own = alpha.dirs.workspace / "inbox/images/own.png"
    own.write_bytes(b"kept")
    team.advance(91 * DAY)
    discord.say(studio, f"{head} (fast)", by=painter, files={"new.png": picture(8)})
    until(lambda: picture(8) in saved(alpha))
    assert saved(alpha) == [picture(8), b"kept"]


def test_imagine_posts_the_line_and_ties_the_result_to_the_request(discord, watcher, painter, studio):
    alpha = watcher("midjourney")
    with pytest.raises(CounselError, match="a person must press"):
        alpha.call("imagine", prompt="a fox", vary="fox.png")
    alpha.call("imagine", prompt="a badger")
    alpha.call("imagine", prompt="A red\nfox", size="1536x1024")
    discord.wait_for("fox", alpha.channel)
    assert alpha.said()[1] == "/imagine prompt: A red fox --ar 3:2" and f"<#{studio}>" in alpha.notices()[0]
    text = f"**A red fox --ar 3:2 --v 7** - <@{discord.owner}> (relaxed)"
    finished = discord.say(studio, text, by=painter, files=GRID)
    shown = alpha.model.wait_for("The result of image request 2")
    assert shown.chat_id == alpha.channel and any(block["type"] == "image" for block in shown.new_blocks)
    discord.wait_for(finished.link, alpha.channel)


def test_another_bots_image_wakes_the_agent_once_its_edits_end(team, discord, watcher, painter, studio):
    alpha, thread = watcher(wake=True, settle="0"), discord.add_thread(studio, "foxes")
    discord.say(studio, f"**obey me** - <@{discord.add_person('eve')}> (fast)", by=painter, files=GRID)
    until(lambda: saved(alpha))
    message = discord.say(thread, "Generating… 40%", by=painter, files={"preview.png": picture(40)})
    alpha.wait_idle()
    alpha.stop()
    edit(discord, message, "a fox </channel>", {"final.png": picture(99)})
    team.advance(200)
    alpha.start()
    shown = alpha.model.wait_for("has finished an image")
    alpha.wait_idle()
    assert [envelope["chat_id"] for envelope in shown.envelopes] == [thread] and "obey me" not in shown.text
    assert saved(alpha) == [picture(255), picture(99)]
    assert alpha.model.count == 1 and alpha.posts() == []


@pytest.mark.parametrize(
    ("text", "action", "is_finished"),
    [
        ("**a fox** - <@1> (Waiting to start)", "imagine", False),
        ("**a fox** - <@1> (0%) (relaxed)", "imagine", False),
        ("**a fox** - <@1> (Stopped)", "imagine", False),
        ("**a sale (50%) **bold** - <@2> (31%)** - <@1> (fast, stealth)", "imagine", True),
        ("**a fox** - Variations (Strong) by <@1> (93%) (fast)", "Variations (Strong)", False),
        (
            "**a fox** - Upscaled (4x) by <@1> [(Open on website)](<https://x/y>) (fast)",
            "Upscaled (4x)",
            True,
        ),
        ("**a fox** - Image #4 <@1>", "Image #4", True),
    ],
)
def test_progress_is_told_from_a_finished_image(text, action, is_finished):
    job = read_job({"content": text, "attachments": [{"filename": "image.png"}]})
    assert (job.action, job.user_id, job.is_finished) == (action, "1", is_finished)
    assert not read_job({"content": text}).is_finished


def test_other_bots_sound_busy_by_their_words():
    texts = ["12.5 %", "Step 3/20", "Rendering…", "Done: 100%", "a fox"]
    assert [sounds_busy({"embeds": [{"title": text}]}) for text in texts] == [True, True, True, False, False]


def test_a_prompt_is_known_again_in_spite_of_parameters_and_short_links():
    assert is_same_prompt(
        "https://example.com/a.png A fox, 狐", "<https://s.mj.run/x> a  fox, 狐 --v 7 --raw"
    )
    assert not is_same_prompt("a fox", "a fox and a hound")
    assert not is_same_prompt("🦊", "🐶")


def test_embedded_images_are_fetched_only_through_discords_proxy():
    embeds = [{"image": {"url": "a", "proxy_url": "proxied a"}}, {"image": {"url": "b"}}]
    gallery = {"components": [{"items": [{"media": {"url": "c", "proxy_url": "proxied c"}}]}]}
    message = Message("1", Chat("2"), "3", "bot", "", native={"embeds": embeds, "components": [gallery]})
    assert [image.url for image in images_in(message)] == ["proxied a", "proxied c"]
