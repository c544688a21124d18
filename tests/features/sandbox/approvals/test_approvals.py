"""Approvals, questions and plans, with the real Claude Code asking."""

import json
import re

from counsel.testing import say, until, use

SECRET = "0b1f3c52-7a44-4e0e-9d55-3f6a2b8c9d10"


def bash(command, **more):
    return use("Bash", command=command, **more)


def request_for(discord, text, after):
    return discord.wait_for(text, after=after.id)


def lines_in(agent, name):
    path = agent.dirs.workspace / name
    return len(path.read_text().splitlines()) if path.exists() else 0


def test_only_approvers_answer_and_always_saves_a_narrow_rule_that_can_be_revoked(team, discord):
    role = discord.add_role("ops")
    listed, approver = discord.add_person("listed"), discord.add_person("approver", [role])
    desk = discord.add_channel("desk")
    alpha = team.add(
        "alpha",
        permissions={"mode": "ask"},
        approvers=[role],
        approvals_channel=desk,
        allow={"users": [listed]},
    )
    alpha.set_secret("deploy", SECRET)
    alpha.start()
    append, other = "echo x >> log", f"echo {SECRET} >> log"
    alpha.model.will(bash(append), bash(append), bash(append), bash(other), say("finished"))
    asked = alpha.hear("work", by=listed)

    first = request_for(discord, append, asked)
    assert (first.chat_id, first.is_notice, list(first.buttons)) == (
        desk,
        True,
        ["Allow once", "Always", "Deny", "Deny with a reason"],
    )
    assert discord.owner in first.pinged
    assert "Only an owner or an approver" in discord.click(first, "Allow once", by=listed).text
    assert lines_in(alpha, "log") == 0
    assert "Allowed once" in discord.click(first, "Allow once", by=approver).text
    assert discord.fresh(first).buttons == {}

    second = request_for(discord, append, first)
    assert "Always allowed" in discord.click(second, "Always").text
    third = request_for(discord, "echo [secret] >> log", second)
    assert lines_in(alpha, "log") == 3
    discord.say(desk, "No.", by=approver, reply_to=third.id)
    discord.wait_for("finished")
    assert "approver denied" in alpha.model.requests[-1].results[0]
    assert lines_in(alpha, "log") == 3
    until(lambda: "Denied" in discord.fresh(third).text)

    assert "Only an owner" in discord.command(desk, "alpha", "approvals", by=listed).text
    listing = discord.command(desk, "alpha", "approvals").message
    assert f"1: `Bash({append})`" in listing.text
    assert json.loads(team.ctl("approvals", "--json").stdout)[0]["rules"][0]["saved_by"] == discord.owner
    assert "Revoked" in discord.click(listing, "Revoke 1").text
    assert "no saved rule 1" in discord.command(desk, "alpha", "approvals", revoke=1).text

    alpha.model.will(bash(append))
    consent = request_for(discord, append, discord.say(dm := discord.dm("alpha", listed), "again", by=listed))
    assert (consent.chat_id, list(consent.buttons)) == (dm, ["Share", "Keep private"])
    assert (
        append
        not in discord.command(desk, "alpha", "approvals").text
        + discord.command(desk, "alpha", "status").text
    )
    discord.click(consent, "Share", by=listed).acknowledged()
    last = discord.wait_for(append, discord.dm("alpha"))
    assert f"for my DM with <@{listed}>" in last.text and last.pinged == [discord.owner]
    discord.command(dm, "alpha", "stop", by=listed).acknowledged()
    until(lambda: "Withdrawn" in discord.fresh(last).text)
    assert "already" in discord.click(last, "Allow once").text
    assert (alpha.status()["approvals"], lines_in(alpha, "log")) == ([], 3)

    alpha.model.will(bash(append))
    overnight = request_for(discord, append, alpha.hear("once more"))
    alpha.stop()
    discord.say(desk, "no", by=approver, reply_to=overnight.id)  # history does not carry their role
    assert alpha.start().status()["approvals"] == []


def test_a_request_waits_all_night_and_a_click_after_a_restart_permits_that_call_once(team, discord):
    alpha = team.add("alpha", permissions={"mode": "ask"}).start()
    team.add("beta").start()
    append = "echo x >> log"
    alpha.model.will(bash(append, description="Append"), say("I wait for an approval."))
    request = request_for(discord, append, alpha.hear("work"))
    team.advance(121)
    discord.wait_for("I wait for an approval.")
    assert "stays open" in alpha.model.requests[-1].results[0]
    assert alpha.ask("meanwhile").text == "echo: meanwhile"
    assert alpha.ask("yes").text == "echo: yes"
    listing = discord.command(alpha.channel, "beta", "approvals").text
    assert append in listing and request.id in listing

    alpha.kill()
    team.advance(8 * 3600)
    alpha.start()
    alpha.model.will(bash(append, description="In other words"), bash(append), say("done"))
    assert "Allowed once" in discord.click(request, "Allow once").text
    assert "already" in discord.click(request, "Allow once").text
    assert append in alpha.model.wait_for("approved, once").new_text
    again = request_for(discord, "May I use", request)
    assert lines_in(alpha, "log") == 1
    alpha.hear("deny")
    discord.wait_for("done", after=again.id)
    assert lines_in(alpha, "log") == 1


def test_in_auto_mode_only_what_an_ask_rule_covers_is_asked_about(team, discord):
    alpha = team.add("alpha", permissions={"ask": ["Bash(git push *)", "Edit(*.env)"]}).start()
    free = [
        bash("touch a && touch $(echo b)"),
        bash('for f in c; do touch "$f"; done; cd . && git init -q . > /dev/null'),
        use("Write", file_path=str(alpha.dirs.workspace / "d"), content="d"),
    ]
    guarded = {
        "touch e && git push origin": bash("touch e && git push origin"),
        "touch $(echo f); git push x": bash("touch $(echo f); git push x"),
        "+KEY=1": use("Write", file_path=str(alpha.dirs.workspace / "g.env"), content="KEY=1"),
    }
    alpha.model.will(*free, *guarded.values(), say("finished"))
    last = alpha.hear("work")
    for shown in guarded:
        last = request_for(discord, "May I use", last)
        assert shown in last.text
        discord.click(last, "Deny").acknowledged()
    discord.wait_for("finished")
    assert {path.name for path in alpha.dirs.workspace.glob("?")} == set("abcd")
    assert not (alpha.dirs.workspace / "g.env").exists()


def question(text, *labels, several=False):
    options = [{"label": label, "description": f"about {label}"} for label in labels]
    return {"question": text, "header": "Pick", "options": options, "multiSelect": several}


def test_questions_and_plans_take_a_click_or_a_typed_answer(alpha, team, discord):
    stranger, elsewhere = discord.add_person("stranger"), discord.add_channel("elsewhere")
    questions = [
        question("Colour?", "Red", "Blue"),
        question("Sizes?", "S", "M", "L", several=True),
        question("Name?", "Ada", "Bo"),
    ]
    alpha.model.will(use("AskUserQuestion", questions=questions), say("noted"))
    asked = discord.say(elsewhere, f"{alpha.mention} ask me")
    colour, sizes, name = (request_for(discord, item["question"], asked) for item in questions)
    assert "Only a listed" in discord.click(colour, "Red", by=stranger).text
    discord.say(elsewhere, "Mallory", by=stranger)
    assert "answered: Blue" in discord.click(colour, "Blue").text
    discord.select(sizes, ["0", "2"]).acknowledged()
    discord.say(elsewhere, "Grace")
    discord.wait_for("noted")
    assert re.search("Blue.*S, L.*Grace", alpha.model.requests[-1].results[0])
    until(lambda: not discord.fresh(name).buttons)

    alpha.model.will(use("AskUserQuestion", questions=[question("Late?", "Tea", "Milk")]), say("waiting"))
    late = request_for(discord, "Late?", alpha.hear("ask again"))
    team.advance(121)
    discord.wait_for("waiting")
    alpha.model.will(say("milk it is"))
    alpha.hear(f"{alpha.mention} 2", reply_to=late.id)
    discord.wait_for("milk it is")
    assert "Late? → Milk" in alpha.model.requests[-1].new_text

    def write_plan(request):
        return use("Write", file_path=re.search(r"/\S+/plans/\S+\.md", request.text)[0], content="Paint it.")

    alpha.model.will(use("EnterPlanMode"), write_plan, use("ExitPlanMode"), use("ExitPlanMode"))
    alpha.model.will(bash("touch painted"), say("painted"))
    plan = request_for(discord, "Paint it.", alpha.hear("plan it"))
    alpha.hear("Sand it first")
    second = request_for(discord, "Paint it.", plan)
    assert "Sand it first" in alpha.model.requests[-1].results[0]
    assert "Approved" in discord.click(second, "Approve").text
    discord.wait_for("painted")
    assert (alpha.dirs.workspace / "painted").exists()
