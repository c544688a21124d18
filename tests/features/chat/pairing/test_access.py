"""Who may talk to an agent: by user, by role, and by pairing."""

import json
import re

import pytest

from counsel.core.errors import CounselError
from counsel.testing import say, until, use


def ask_to_pair(discord, name):
    person = discord.add_person(name)
    discord.say(dm := discord.dm("alpha", person), "let me in", by=person)
    return person, dm, re.search(r"`(\w{6})`", discord.wait_for("pairing code", dm).text)[1]


def state_of(agent, message):
    agent.wait_idle()
    return agent.control("why", message_id=message.id)["state"]


def test_people_are_allowed_by_user_and_by_role_in_channels_dms_and_catch_up(team, discord):
    staff = discord.add_role("staff")
    ada, bob, eve = discord.add_person("ada"), discord.add_person("bob", [staff]), discord.add_person("eve")
    alpha = team.add("alpha", allow={"users": [ada], "roles": [staff]}).start()
    for person, state in ((ada, "done"), (bob, "done"), (eve, "dropped")):
        assert state_of(alpha, alpha.hear("hello", by=person)) == state
        assert state_of(alpha, discord.say(discord.dm("alpha", person), "hello", by=person)) == state
    assert alpha.posts(discord.dm("alpha", eve)) == []

    discord.command(alpha.channel, "alpha", "pause").acknowledged()
    held = [alpha.hear("held", by=person) for person in (ada, bob)]
    alpha.wait_idle()
    alpha.configure(allow={"roles": [staff]})
    alpha.reload()
    until(lambda: alpha.status()["queue"] == 1)
    discord.command(alpha.channel, "alpha", "resume").acknowledged()
    discord.wait_for("echo: held")
    assert [state_of(alpha, message) for message in held] == ["dropped", "done"]

    alpha.stop()
    missed = alpha.hear("while you were down", by=bob)
    alpha.configure(allow={"roles": [staff], "dms": "disabled"})
    assert state_of(alpha.start(), missed) == "done"
    assert state_of(alpha, alpha.hear("and now?", by=ada)) == "dropped"
    assert state_of(alpha, discord.say(discord.dm("alpha"), "the owner's DM")) == "dropped"


def test_only_an_owner_pairs_a_stranger_for_dms_until_it_is_revoked(team, discord):
    listed = discord.add_person("listed")
    alpha = team.add("alpha", allow={"dms": "pairing", "users": [listed]}).start()
    ada, dm, code = ask_to_pair(discord, "ada")
    assert state_of(alpha, discord.say(dm, f"approve {code}", by=ada)) == "dropped"
    request = discord.wait_for(code, alpha.channel)
    assert (len(alpha.posts(dm)), request.pinged, alpha.model.count) == (1, [discord.owner], 0)
    for other in (ada, listed):
        assert "Only an owner" in discord.click(request, "Approve", by=other).text
        assert "Only an owner" in discord.command(dm, "alpha", "pairing", approve=code, by=other).text

    alpha.restart()
    assert "is paired" in discord.click(request, "Approve").text
    assert "unknown, used or expired" in discord.click(request, "Approve").text
    alpha.stop()
    discord.say(dm, "sent while down", by=ada)
    alpha.start().reload()
    discord.wait_for("echo: sent while down", dm)
    assert "let me in" not in alpha.model.requests[0].text
    assert alpha.call("typing", chat_id=dm) == "typing"
    assert state_of(alpha, alpha.hear("in the server too?", by=ada)) == "dropped"

    options = [{"label": label, "description": label} for label in ("Tea", "Milk")]
    question = {"question": "Which?", "header": "Pick", "options": options, "multiSelect": False}
    alpha.model.will(use("AskUserQuestion", questions=[question]), say("Poured."))
    discord.say(dm, "ask me", by=ada)
    assert "answered: Tea" in discord.click(discord.wait_for("Which?"), "Tea", by=ada).text

    overview = discord.command(alpha.channel, "alpha", "pairing").message
    assert "no longer paired" in discord.click(overview, "Revoke ada").text
    assert state_of(alpha, discord.say(dm, "still there?", by=ada)) == "dropped"
    with pytest.raises(CounselError, match="listed person"):
        alpha.call("typing", chat_id=dm)


def test_codes_expire_are_limited_and_work_by_command_and_counselctl(team, discord):
    alpha = team.add("alpha", allow={"dms": "pairing"}).start()
    codes = [ask_to_pair(discord, f"person{number}")[2] for number in range(10)]
    late = discord.add_person("late")
    assert state_of(alpha, discord.say(late_dm := discord.dm("alpha", late), "hi", by=late)) == "dropped"
    assert alpha.posts(late_dm) == []

    assert "Paired: person0" in team.ctl("pairing", "alpha", "--approve", codes[0].lower()).stdout
    assert "is paired" in discord.command(alpha.channel, "alpha", "pairing", approve=codes[1]).text
    assert "was denied" in discord.command(alpha.channel, "alpha", "pairing", deny=codes[2]).text
    shown = team.ctl("pairing", "alpha").stdout
    assert (codes[2] in shown, codes[3] in shown, shown.count("paired")) == (False, True, 2)

    team.advance(3601)
    expired = team.ctl("pairing", "alpha", "--approve", codes[3])
    assert (expired.returncode, "expired" in expired.stderr) == (1, True)
    listing = json.loads(team.ctl("pairing", "alpha", "--revoke", "@Person0", "--json").stdout)
    assert (listing["waiting"], [person["user_name"] for person in listing["paired"]]) == ([], ["person1"])

    alpha.configure(allow={"dms": "allowlist"})
    alpha.reload()
    paired = listing["paired"][0]["user_id"]
    assert state_of(alpha, discord.say(discord.dm("alpha", paired), "hi", by=paired)) == "dropped"
