"""A team that can see itself: its channels, its people, its state, and who is missing."""

import json
import re

import pytest

from counsel.config.paths import shipped
from counsel.core.errors import CounselError
from counsel.testing import reply, say, until, use


@pytest.mark.parametrize(
    ("steps", "posted"),
    [
        ([say("アンさん、お薬の時間です。")], ["アンさん、お薬の時間です。"]),
        ([say("Ann, eat nothing after 8 pm.")], ["Ann, eat nothing after 8 pm."]),
        ([say("NO_REPLY")], []),
        ([reply("Time for your pills."), say("I have told her.")], ["Time for your pills."]),
    ],
)
def test_the_text_that_ends_a_scheduled_turn_is_posted_unless_it_is_silent_or_has_posted(
    alpha, steps, posted
):
    alpha.model.will(*steps)
    alpha.call("schedule_create", prompt="Erinnere Ann.", after="1s")
    assert "NO_REPLY" in alpha.model.wait_for("Erinnere Ann.").new_text
    alpha.wait_idle()
    assert alpha.said() == posted


def test_personas_hand_work_over_with_delegate_and_name_no_other_persona():
    files = sorted(shipped("personas").glob("*.md"))
    for file in files:
        others = "|".join(other.stem for other in files if other != file)
        assert "`delegate`" in file.read_text()
        assert not re.search(rf"\b(an?|the) ({others})\b", file.read_text()), file.name


def test_tools_take_a_channels_name_and_a_dm_reaches_only_listed_people(team, discord):
    news, secret = discord.add_channel("news"), discord.add_channel("secret")
    ana, stranger = discord.add_person("ana"), discord.add_person("stranger")
    alpha = team.add("alpha", allow={"users": [ana]})
    discord.deny(secret, alpha.id, "view_channel")
    alpha.start()
    names = [chat["name"] for chat in json.loads(alpha.call("list_channels"))]
    assert "#news" in names and "#secret" not in names
    alpha.call("reply", chat_id="#News", text="Extra!")
    assert alpha.said(news) == ["Extra!"]
    assert "Extra!" in alpha.call("fetch_messages", channel=f"<#{news}>")
    for name, advice in [("#nwes", "Did you mean #news"), ("#secret", "No channel")]:
        with pytest.raises(CounselError, match=advice):
            alpha.call("reply", chat_id=name, text="x")

    alpha.call("send_dm", user="@Ana", text="For Ana.")
    alpha.call("send_dm", user="owner", text="For the owner.")
    assert alpha.said(discord.dm("alpha", ana)) == ["For Ana."]
    assert alpha.said(discord.dm("alpha")) == ["For the owner."]
    for user, advice in [(stranger, "not a listed person"), ("stranger", "ana")]:
        with pytest.raises(CounselError, match=advice):
            alpha.call("send_dm", user=user, text="x")


@pytest.mark.integration
def test_a_morning_brief_reads_the_team_and_is_posted_while_a_check_stays_silent(team, discord):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    beta.ask("Spend something.")
    beta.stop()
    alpha.call("delegate", to="beta", task="Count them")
    until(lambda: json.loads(alpha.call("team_status"))["tasks"])
    alpha.call("schedule_create", prompt="Check the disk, and tell me if it is full.", after="1m")
    alpha.model.will(say("NO_REPLY"))
    team.advance(61)
    alpha.model.wait_for("Check the disk")
    alpha.wait_idle()
    alpha.call("schedule_create", prompt="Post the morning brief.", after="1m")
    alpha.model.will(use("team_status"), say("One task is open."))
    team.advance(61)
    discord.wait_for("One task is open.")
    assert alpha.said(alpha.channel) == ["One task is open."]
    seen = json.loads(alpha.model.requests[-1].results[0].splitlines()[0])
    assert [agent["state"] for agent in seen["agents"]][1:] == ["not running"]
    assert sum(seen["agents"][1]["spent_usd"].values()) > 0
    assert [(task["worker"], task["task"]) for task in seen["tasks"]] == [("beta", "Count them")]


@pytest.mark.integration
def test_one_teammate_tells_the_owners_once_of_each_time_that_an_agent_is_down(team, discord):
    alpha, beta, gamma = (team.add(name) for name in ("alpha", "beta", "gamma"))
    team.start()
    gamma.kill()
    team.advance(301)
    first = discord.wait_for("gamma has not been running")
    assert first.pinged == [discord.owner]
    alpha.kill()
    team.advance(400)
    discord.wait_for("alpha has not been running", beta.channel)
    gamma.start().kill()
    team.advance(400)
    until(lambda: len([text for text in alpha.notices() + beta.notices() if "gamma has not" in text]) >= 2)
    beta.wait_idle()
    assert len(alpha.notices() + beta.notices()) == 3
