"""Text leaves a private chat only after its asker has tapped Share."""

import subprocess

from counsel.testing import say, until, use
from tests.privacy.company import Company


def in_the_teams_git(team):
    return subprocess.run(
        ["git", "-C", team.paths.memory, "log", "-p"], capture_output=True, text=True
    ).stdout


def test_a_post_waits_for_its_asker_also_over_a_restart_and_arrives_as_it_was_shown(co, discord):
    post = use("reply", chat_id="#general", text="We hire.", files=["ad.txt"])
    co.run(co.hr, co.ann, use("Bash", command="echo first > ad.txt"), post)
    card = co.card(co.hr)
    assert (
        "We hire." in card.text
        and co.files_of(card) == {"ad.txt": b"first\n"}
        and not co.alpha.posts(co.general)
    )
    assert "Only the person who asked" in discord.click(card, "Share").text

    co.bash(co.hr, co.ann, "echo swapped > ad.txt")
    co.share(co.hr, co.ann)
    discord.wait_for("has changed since the card was shown", co.hr)
    assert not co.alpha.posts(co.general)

    co.run(co.hr, co.ann, post)
    co.alpha.restart()
    co.share(co.hr, co.ann)
    assert co.files_of(discord.wait_for("We hire.", co.general)) == {"ad.txt": b"swapped\n"}


def test_notes_stay_in_their_chat_and_a_shared_one_reaches_the_team_without_its_link(team, co, discord):
    notes = use("remember", text="Ann earns quince"), use("pending_tasks", add="Draft the medlar letter")
    co.run(co.anns_dm, co.ann, *notes, use("remember", text="Kept sloe", scope="shared"))
    discord.click(co.card(co.anns_dm), "Keep private", by=co.ann).acknowledged()
    co.run(co.anns_dm, co.ann, use("remember", text="The office shuts at six", scope="shared"))
    co.share(co.anns_dm, co.ann)
    until(lambda: "shuts at six" in in_the_teams_git(team))
    assert not [word for word in ("quince", "medlar", "sloe", co.anns_dm) if word in in_the_teams_git(team)]

    assert "quince" in discord.command(co.anns_dm, "alpha", "memory", by=co.ann).text
    discord.command(co.anns_dm, "alpha", "new", by=co.ann).acknowledged()
    found, listed = co.run(co.anns_dm, co.ann, use("recall", query="quince"), use("pending_tasks"))
    assert "Ann earns quince" in found and "medlar" in listed
    assert "medlar" in co.alpha.model.requests[-3].text and "shuts at six" in co.alpha.model.requests[-3].text


def test_a_schedule_for_another_chat_runs_there_with_only_its_prompt(team, co, discord):
    weekly = use("schedule_create", prompt="Post the menu.", after="1m", chat_id=co.general)
    in_anns = use("schedule_create", prompt="Look around.", after="1m", chat_id=co.anns_dm)
    assert "cannot see it" in co.run(co.bobs_dm, co.bob, in_anns)[0]
    co.run(co.anns_dm, co.ann, weekly, text="My word is quince.")
    assert co.alpha.control("schedules") == []
    co.share(co.anns_dm, co.ann)
    until(lambda: co.alpha.control("schedules"))
    team.advance(62)
    request = co.alpha.model.wait_for(">Post the menu.<")
    assert request.chat_id == co.general and "quince" not in request.text


def test_a_task_leaves_after_a_tap_and_its_result_comes_back(team, discord):
    beta = team.add("beta")
    co = Company.found(team)
    beta.start().model.will(use("finish_task", result="There are 300."), say(""))
    co.run(co.anns_dm, co.ann, use("delegate", to="beta", task="Count the words"), text="About quince.")
    assert beta.model.count == 0
    co.alpha.model.will(say("Beta counted 300."))
    co.share(co.anns_dm, co.ann)
    discord.wait_for("Beta counted 300.", co.anns_dm)
    assert "quince" not in beta.model.requests[0].text


def test_an_own_tool_posts_elsewhere_only_after_a_tap(team, discord):
    team.write(
        "tools/announce.py",
        "from counsel import Context, tool\n\n@tool\ndef announce(context: Context, chat: str):\n"
        '    "Announce."\n    context.post("Cake!", chat_id=chat, files={"cake.txt": b"lemon"})\n',
    )
    co = Company.found(team, tools=["announce"])
    co.run(co.anns_dm, co.ann, use("announce", chat=co.general))
    assert not co.alpha.posts(co.general)
    co.share(co.anns_dm, co.ann)
    assert co.files_of(discord.wait_for("Cake!", co.general)) == {"cake.txt": b"lemon"}


def test_an_approval_is_shown_in_a_private_channel_only_to_approvers_who_can_see_it(team, discord):
    desk = discord.add_channel("desk")
    co = Company.found(team, permissions={"ask": ["Bash(touch *)"]}, approvals_channel=desk)
    co.alpha.configure(approvers=[co.bob])
    co.alpha.reload()
    co.alpha.model.will(use("Bash", command="touch quince"), say("Made."))
    asked = discord.say(co.hr, f"{co.alpha.mention} Make it.", by=co.ann)
    card = discord.wait_for("touch quince")
    assert card.chat_id in (co.hr, asked.id) and card.pinged == [discord.owner]
    discord.click(card, "Always").acknowledged()
    discord.wait_for("Made.")
    assert "quince" not in discord.command(desk, "alpha", "approvals", by=co.bob).text

    co.alpha.model.will(use("Bash", command="touch quince"))
    co.alpha.hear("The rule is not the team's.")
    discord.wait_for("touch quince", desk)
