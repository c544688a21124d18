import json

import pytest

from counsel.core.errors import CounselError
from counsel.testing import say, until, use


def ticket_flow(category, greeting):
    may_read = [{"user_id": "{{user.id}}", "allow": ["view_channel", "send_messages"]}]
    channel = {"name": "ticket-{{n.value}}", "parent_id": category, "private": True, "overwrites": may_read}
    steps = [
        {"kind": "counter_add", "name": "n", "params": {"name": "tickets"}},
        {"kind": "channel_create", "params": channel},
        {"kind": "message_send", "params": {"channel_id": "{{created.id}}", "content": greeting}},
        {"kind": "reply_private", "params": {"content": "{{created.id}}"}},
    ]
    return {"key": "open", "kind": "sequence", "params": {"steps": steps}}


def test_an_agent_builds_tickets_that_twenty_use_at_once_and_changes_them_live(team, alpha, discord):
    made = {}

    def save(request):
        made["category"] = json.loads(request.results[0])["id"]
        panel = {"content": "Need help?", "components": ["open"]}
        return use(
            "registry_save",
            actions=[
                ticket_flow(made["category"], "Hello {{user.name}}"),
                {"key": "panel", "kind": "message_send", "params": panel},
            ],
            components=[{"key": "open", "type": "button", "label": "Open", "action": "open"}],
            why="the owner wants tickets",
        )

    alpha.model.will(
        use("ToolSearch", query="select:mcp__counsel__registry_guide"),
        use("registry_guide"),
        use("guild_change", kind="category_create", params={"name": "Tickets"}),
        save,
        use("registry_run", action="panel"),
        say("Tickets are up."),
    )
    assert alpha.ask("set up support tickets").text == "Tickets are up."
    first = alpha.model.requests[0]
    assert "registry_guide" in first.system
    assert not [tool for tool in first.tools if "registry" in tool or "guild" in tool]
    assert "channel_create(name, type?" in alpha.model.requests[2].results[0]
    [saved] = alpha.audit("save actions/open")
    assert (saved["who"], saved["why"]) == (f"alpha, for owner ({discord.owner})", "the owner wants tickets")

    calls, panel = alpha.model.count, discord.wait_for("Need help?")
    members = [discord.add_person(f"member{number}") for number in range(20)]
    answers = [discord.click(panel, "Open", by=member) for member in members]
    tickets = [answer.text for answer in answers]
    assert all(answer.message.is_private for answer in answers)
    names = {c["id"]: name for name, c in alpha.channels().items() if c.get("parent_id") == made["category"]}
    assert sorted(names[ticket] for ticket in tickets) == sorted(f"ticket-{n}" for n in range(1, 21))
    for number, ticket in enumerate(tickets):
        assert [member for member in members if alpha.can_see(member, ticket)] == [members[number]]
        assert alpha.said(ticket) == [f"Hello member{number}"]
    assert alpha.model.count == calls

    alpha.model.will(use("registry_save", actions=[ticket_flow(made["category"], "Changed")]), say("Done."))
    alpha.ask("change the greeting")
    assert alpha.said(discord.click(panel, "Open").text) == ["Changed"]

    alpha.outcomes("components/open", 21)
    alpha.stop()
    team.advance(8 * 3600)
    alpha.start()
    twice = [discord.click(panel, "Open", by=members[0]) for _ in range(2)]
    assert alpha.said(twice[0].text) == ["Changed"]
    assert twice[1].acknowledged().messages == []
    assert alpha.outcomes("components/open", 22) == ["done"] * 22
    assert alpha.channels()["ticket-22"]["id"] == twice[0].text


def test_deleting_a_channel_takes_its_own_token_and_an_owner_and_can_be_undone(team, alpha, discord):
    staff, stranger = discord.add_role("staff"), discord.add_person("stranger")
    overwrites = [{"role_id": staff, "allow": ["view_channel"], "deny": ["attach_files"]}]
    settings = {"name": "plans", "topic": "Next year", "private": True, "overwrites": overwrites}
    doomed = {"channel_id": alpha.tool("guild_change", kind="channel_create", params=settings)["id"]}
    before, other = alpha.channels()["plans"], discord.add_channel("other")
    others_token = alpha.confirmed("channel_edit", channel_id=other, topic="harmless")

    def token():
        return json.loads(results[2])["token"]

    def noting(step):
        return lambda request: (results.extend(request.results), step())[1]

    results = []
    alpha.model.will(
        use("guild_change", kind="channel_delete", params=doomed),
        noting(lambda: use("apply", token="")),
        noting(lambda: use("plan", kind="channel_delete", params=doomed, why="unused")),
        noting(lambda: use("apply", token=token())),
        noting(lambda: use("apply", token=others_token)),
        noting(lambda: say("Waiting for you.")),
    )
    alpha.ask("delete #plans")
    assert "needs an owner" in results[0]
    assert "No plan has that token" in results[1]
    assert "No owner has confirmed" in results[3]
    assert json.loads(results[4])["applied"] == "channel_edit"
    card = discord.wait_for(token())
    assert "#plans" in card.text and "cannot come back: its messages" in card.text
    assert discord.click(card, "Confirm", by=stranger).text == "Only an owner can do that."
    with pytest.raises(CounselError, match="No owner has confirmed"):
        alpha.call("apply", token=token())
    assert "plans" in alpha.channels()

    alpha.model.will(
        use("apply", token=token()),
        noting(lambda: use("apply", token=token())),
        noting(lambda: use("plan", kind="snapshot_restore", params={"snapshot_id": snapshot()})),
        noting(lambda: say("Deleted.")),
    )

    def snapshot():
        return json.loads(results[5])["snapshot_id"]

    assert "Confirmed" in discord.click(card, "Confirm").text
    discord.wait_for("Deleted.")
    alpha.wait_idle()
    assert "has been used" in results[6]
    assert "plans" not in alpha.channels()

    restore = json.loads(results[7])
    assert "+ channel #plans" in restore["description"]
    assert "its messages" in restore["description"]
    alpha.model.will(use("apply", token=restore["token"]), say("It is back."))
    assert "Confirmed" in team.ctl("registry", "confirm", "alpha", restore["token"]).stdout
    discord.wait_for("It is back.")
    after = until(lambda: alpha.channels().get("plans"))
    assert after["topic"] == before["topic"]
    assert sorted(map(str, after["overwrites"])) == sorted(map(str, before["overwrites"]))
    assert alpha.can_see(discord.add_person("colleague", [staff]), after["id"])
    assert not alpha.can_see(stranger, after["id"])
    with pytest.raises(CounselError, match="nothing to restore"):
        alpha.call("plan", kind="snapshot_restore", params={"snapshot_id": snapshot()})
