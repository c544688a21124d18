import json
from contextlib import closing

import pytest
from aiohttp import web

from counsel.agent.checks import checked_config
from counsel.core.errors import ConfigError, CounselError
from counsel.core.limits import DAY
from counsel.testing import say, until, use
from tests.features.chat.images.image_api import KEY, ImageApi, error, picture

LIST_MODULES = """
import sys
from counsel import tool

@tool
def modules(containing: str) -> list[str]:
    "List the launcher's modules."
    return [name for name in sys.modules if containing in name]
"""


@pytest.fixture
def api():
    with closing(ImageApi()) as api:
        yield api


@pytest.fixture
def artist(team, api):
    def start(**keys):
        agent = team.add(
            "alpha", images={"url": api.url, "model": "gpt-image-2.6-flare", "secret": "image-key", **keys}
        )
        agent.set_secret("image-key", KEY)
        agent.model.default = say("Done.")
        return agent.start()

    return start


def with_files(agent, count):
    return until(lambda: (posts := [post for post in agent.posts() if post.files])[count - 1 :] and posts)[-1]


def notice(agent, text):
    return until(lambda: next((post for post in agent.posts() if post.is_notice and text in post.text), None))


def test_a_request_ends_as_a_file_in_discord_and_in_front_of_the_model(discord, api, artist):
    alpha = artist(quality="LOW")
    api.is_open.clear()
    alpha.model.will(
        use("imagine", prompt=f"a fox @everyone {KEY}", size="1536x1024", count=2), say("Drawing.")
    )
    assert alpha.ask("draw a fox").text == "Drawing."
    assert "mcp__counsel__imagine" not in alpha.model.requests[0].tools
    api.is_open.set()
    posted = with_files(alpha, 1)
    assert list(posted.files.values()) == api.made and posted.pinged == []
    asked = api.requests[0]
    assert (asked.prompt, asked.size, asked.quality) == ("a fox @everyone [secret]", "1536x1024", "low")
    shown = alpha.model.wait_for("The result of image request 1 is posted")
    assert sum(block["type"] == "image" for block in shown.new_blocks) == 2
    saved = sorted((alpha.dirs.workspace / "inbox/images").glob("*.png"))
    assert [path.read_bytes() for path in saved] == api.made and saved[0].name in shown.new_text
    assert json.loads(saved[0].with_suffix(".json").read_text())["model"] == "gpt-image-2.6-flare"

    alpha.wait_idle()
    alpha.restart()
    assert "Only a listed person" in discord.click(posted, "Try again", by=discord.add_person("eve")).text
    api.is_open.clear()
    api.gives_addresses = True
    assert "17 more" in discord.click(posted, "Vary 2").text
    assert "already" in discord.click(posted, "Vary 2").text
    api.is_open.set()
    varied = with_files(alpha, 2)
    assert api.requests[1].image == api.made[1] and list(varied.files.values()) == api.made[2:]
    discord.click(posted, "Try again")
    assert len(with_files(alpha, 3).files) == 2 and api.requests[2] == asked


def test_each_failure_gets_a_clear_notice_and_only_one_that_may_be_billed_counts(discord, api, artist):
    alpha = artist(daily_limit=4)
    for answer, said in [
        (
            error(400, "Rejected by the safety system.", "moderation_blocked"),
            "safety system. Change the prompt",
        ),
        (web.Response(status=502, text="<html>"), "failed (HTTP 502). Try again later"),
        (error(401, "Incorrect API key provided: key-f***api"), "(HTTP 401). An owner should check the key"),
        (web.json_response({"data": ["a fox"]}), "holds no image"),
        (web.json_response({"data": [{"url": f"{api.url}/expired"}]}), "its address cannot be fetched"),
        (web.json_response({"data": [{"b64_json": "aGk="}]}), "is not a PNG"),
    ]:
        api.answers.append(answer)
        alpha.call("imagine", prompt="a fox")
        failed = notice(alpha, said)
    api.is_open.clear()
    assert "0 more" in discord.click(failed, "Try again").text
    until(lambda: len(api.requests) == 7)
    alpha.kill()
    alpha.start()
    notice(alpha, "restarted while it was being made")
    with pytest.raises(CounselError, match="daily limit of 4 images leaves 0"):
        alpha.call("imagine", prompt="a fox")

    alpha.configure(images=alpha.keys["images"] | {"timeout": "1s"})
    alpha.team.advance(DAY)
    alpha.call("imagine", prompt="a fox")
    notice(alpha, "did not answer within 1s")
    assert alpha.model.count == 0


def test_bad_arguments_are_refused_before_anything_is_sent(api, artist):
    alpha = artist()
    (alpha.dirs.workspace / "notes.txt").write_text("private")
    (alpha.dirs.workspace / "fox.gif").write_bytes(picture(kind="GIF"))
    (alpha.dirs.workspace / "link.png").symlink_to(alpha.dirs.database)
    for arguments, reason in [
        ({"prompt": " "}, "is empty"),
        ({"count": 5}, "count"),
        ({"size": "large"}, "size"),
        ({"chat_id": "general"}, "not a chat id"),
        ({"vary": "notes.txt"}, "is not a PNG"),
        ({"vary": "fox.gif"}, "takes no GIF"),
        ({"vary": "link.png"}, "outside the agent's folders"),
    ]:
        with pytest.raises(CounselError, match=reason):
            alpha.call("imagine", **{"prompt": "a fox"} | arguments)
    assert api.requests == []


def test_nothing_is_offered_or_loaded_until_a_reload_configures_it(team, api):
    team.write("tools/modules.py", LIST_MODULES)
    alpha = team.add("alpha", tools=["modules"])
    alpha.set_secret("image-key", KEY)
    assert "imagine" not in [tool["name"] for tool in alpha.start().control("tools")]
    assert json.loads(alpha.call("modules", containing="features.chat.images.")) == []

    alpha.configure(images={"url": api.url, "model": "gpt-image-2.6-flare", "secret": "image-key"})
    alpha.model.default = say("Done.")
    alpha.reload()
    alpha.call("imagine", prompt="a fox")
    assert list(with_files(alpha, 1).files.values()) == api.made


@pytest.mark.parametrize(
    ("images", "problem"),
    [
        ({"secret": "image-key"}, "set images.model too"),
        ({"model": "gpt-image-2.6-flare"}, "set images.secret"),
        ({"model": "gpt-image-2.6-flare", "secret": "missing"}, "no secret has that name"),
        ({"model": "gpt-image-2.6-flare", "secret": "discord-token"}, "the bot's token"),
        ({"provider": "Midjourney"}, "images.watch.channels"),
    ],
)
def test_half_a_config_is_refused_with_its_line(team, images, problem):
    team.add("alpha", images=images)
    with pytest.raises(ConfigError, match=rf"agents/alpha.yaml:\d+: images\..*{problem}"):
        checked_config(team.paths, "alpha")


@pytest.mark.integration
def test_a_teammate_can_read_a_finished_image_unless_it_was_asked_for_in_a_dm(team, discord, artist):
    alpha, beta = artist(), team.add("beta").start()
    alpha.model.will(use("imagine", prompt="a private fox"), say("Drawing."))
    discord.say(discord.dm("alpha"), "draw a fox")
    with_files(alpha, 1)
    alpha.call("imagine", prompt="a public fox")
    (name,) = with_files(alpha, 2).files
    shared = alpha.dirs.shared / "images"
    until(lambda: any(f"same names in {shared}" in request.text for request in alpha.model.requests))

    beta.model.will(use("Bash", command=f"head -c4 {shared}/{name}; cat {shared}/*.json"), say("seen"))
    beta.ask("look")
    seen = beta.model.requests[-1].results[0]
    assert "PNG" in seen and "a public fox" in seen and "private" not in seen
