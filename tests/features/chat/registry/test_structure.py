import pytest

from counsel.chat.discord.links import MANAGE_PERMISSIONS
from counsel.chat.discord.permissions import bits
from counsel.core.errors import CounselError
from counsel.testing import until

TRAPS = """
actions:
  - {key: grant, kind: member_role_add, params: {role_id: "{{match.1}}"}}
  - key: scratch
    kind: sequence
    params:
      steps:
        - {kind: thread_create, name: t, params: {name: scratch}}
        - {kind: message_send, name: m, params: {channel_id: "{{t.id}}", content: hi}}
        - {kind: message_edit, params: {channel_id: "{{t.id}}", message_id: "{{m.id}}", content: ho}}
        - {kind: message_delete, params: {channel_id: "{{t.id}}", message_id: "{{m.id}}"}}
        - {kind: thread_edit, params: {thread_id: "{{t.id}}", locked: true}}
        - {kind: thread_delete, params: {thread_id: "{{created.id}}"}}
  - key: twin  # a thread has the id of its message
    kind: sequence
    params:
      steps:
        - {kind: thread_create, params: {name: twin, message_id: "{{message.id}}"}}
        - {kind: message_delete, params: {message_id: "{{created.id}}"}}
triggers:
  - {key: twin, event: message, match: "^!twin", action: twin}
  - {key: grant, event: message, match: "^!role (\\\\d+)", action: grant}
"""


def change(alpha, kind, **params):
    return alpha.tool("guild_change", kind=kind, params=params)


def test_nothing_gets_round_the_owners_confirmation(team, alpha, discord):
    lounge, member = discord.add_channel("lounge"), discord.add_person("ann")
    mods = discord.add_role("mods", bits(["manage_threads"]))
    crew, janitors = discord.add_role("crew"), discord.add_role("janitors")
    judges, betas, gammas, everyones, news = (discord.add_role(name) for name in "abcde")
    alpha.configure(allow={"roles": [crew]}, approvers=[judges])
    alpha.reload()
    team.add("beta", allow={"roles": [f"<@&{betas}>"]}, pings={"roles": [news]})
    team.write("agents/gamma.yaml", f"approvers: [{gammas}\n")  # broken, but it may be running
    team.configure(defaults={"approvers": [everyones]})
    change(alpha, "member_role_add", role_id=news, user_id=member)
    secret = change(alpha, "channel_create", name="secret", private=True)["id"]
    opened = {"channel_id": secret, "role_id": discord.server_id, "allow": "view_channel"}
    tidy = {"channel_id": lounge, "role_id": janitors, "allow": ["manage_messages"]}
    alpha.call("apply", token=alpha.confirmed("overwrite_set", **tidy))
    for kind, params in [
        ("role_create", {"name": "boss", "permissions": ["administrator"]}),
        ("role_edit", {"role_id": crew, "permissions": ["ban_members"]}),
        ("role_delete", {"role_id": crew}),
        ("member_role_add", {"role_id": mods, "user_id": member}),
        ("member_role_add", {"role_id": f"0{mods}", "user_id": member}),
        *(
            ("member_role_add", {"role_id": role, "user_id": member})
            for role in (crew, judges, betas, gammas, everyones)
        ),
        ("overwrite_set", {**opened, "deny": "view_channel"}),
        ("member_role_toggle", {"role_id": janitors, "user_id": member}),
        ("overwrite_set", {"channel_id": lounge, "user_id": member, "allow": "manage_roles"}),
        ("overwrite_delete", {"channel_id": secret, "role_id": discord.server_id}),
        ("category_create", {"name": "x", "overwrites": [{"user_id": member, "allow": "manage_channels"}]}),
        ("message_delete", {"channel_id": lounge, "message_id": discord.say(lounge, "x", by=member).id}),
    ]:
        with pytest.raises(CounselError, match="needs an owner"):
            change(alpha, kind, **params)
        assert alpha.load({"actions": [{"key": "a", "kind": kind, "params": params}]})["needs_confirmation"]

    assert len(alpha.load(TRAPS)["saved"]) == 5
    assert alpha.tool("registry_run", action="scratch")["outcome"] == "done"
    discord.say(lounge, f"!role {mods}", by=member)
    assert "No owner has confirmed" in alpha.outcomes("triggers/grant", 1)[0]
    assert alpha.roles_of(member) == {news}
    starter = discord.say(lounge, "!twin", by=member)
    assert "which this flow did not make" in alpha.outcomes("triggers/twin", 1)[0]
    with pytest.raises(CounselError, match="Manage Messages"):
        alpha.call("apply", token=alpha.confirmed("message_delete", channel_id=lounge, message_id=starter.id))

    gate = {"key": "gate", "kind": "session_clear"}
    steps = [
        {"kind": "call", "params": {"action": "gate"}},
        {"kind": "role_delete", "params": {"role_id": news}},
    ]
    gated = {"key": "gated", "kind": "sequence", "params": {"steps": steps}}
    alpha.load({"actions": [{**gate, "requires": {"user": discord.owner}}, gated]}, confirmed=True)
    for actions in ([gate], [gate, gated]):
        assert alpha.load({"actions": actions})["needs_confirmation"]

    wipe = {"key": "wipe", "kind": "channel_delete", "params": {"channel_id": lounge}}
    plan = alpha.tool("registry_save", actions=[wipe])
    assert plan["saved"] is False
    assert b"channel_delete" in discord.wait_for(plan["token"]).files["entries.yaml"]
    alpha.registry("answer", token=plan["token"], confirmed=True)
    assert alpha.tool("apply", token=plan["token"])["saved"] == {"actions/wipe": 1}
    with pytest.raises(CounselError, match="needs an owner"):
        alpha.call("registry_run", action="wipe")
    assert alpha.tool("registry_run", action="wipe", dry_run=True)["steps"][0]["destructive"]
    alpha.load({"components": [{"key": "wipe", "label": "Wipe", "action": "wipe"}]}, confirmed=True)
    with pytest.raises(CounselError, match="needs an owner"):
        alpha.show("wipe")
    for entries in (
        {"actions": [{"key": "b", "kind": "call", "params": {"action": "wipe"}}]},
        {"schedules": [{"key": "soon", "every": "1m", "action": "wipe"}]},
    ):
        plan = alpha.tool("registry_save", **entries)
        assert (plan["saved"], "deletes the channel #lounge" in plan["description"]) == (False, True)

    card = discord.wait_for(plan["token"])
    discord.edit(card, "May I say hello?")
    assert "was edited" in discord.click(discord.fresh(card), "Confirm").text
    assert "lounge" in alpha.channels()
    alpha.registry("answer", token=plan["token"], confirmed=True)
    alpha.call("apply", token=plan["token"])
    team.advance(61)
    until(lambda: "lounge" not in alpha.channels())


def test_a_plan_is_refused_once_it_is_stale_and_snapshots_bring_structure_back(team, alpha, discord):
    discord.invite("alpha", MANAGE_PERMISSIONS)
    role = change(alpha, "role_create", name="crew", color="#3498db", permissions=["attach_files"])["id"]
    category = change(alpha, "category_create", name="Work")["id"]
    mine = [{"role_id": role, "allow": "view_channel"}]
    desk = change(alpha, "channel_create", name="{{desk}}", parent_id=category, private=True, overwrites=mine)

    token = alpha.confirmed("channel_delete", channel_id=desk["id"])
    edit = change(alpha, "channel_edit", channel_id=desk["id"], name="table", position=0)
    with pytest.raises(CounselError, match="has changed"):
        alpha.call("apply", token=token)
    token = alpha.confirmed("channel_delete", channel_id=desk["id"])
    team.advance(15 * 60)
    with pytest.raises(CounselError, match="expired"):
        alpha.call("apply", token=token)
    token = alpha.tool("plan", kind="channel_delete", params={"channel_id": desk["id"]})["token"]
    assert "Rejected" in discord.click(discord.wait_for(token), "Reject").text
    with pytest.raises(CounselError, match="rejected"):
        alpha.call("apply", token=token)
    with pytest.raises(CounselError, match="is not a thread"):
        alpha.call("plan", kind="thread_delete", params={"thread_id": desk["id"]})

    def restore(snapshot_id):
        return alpha.tool("apply", token=alpha.confirmed("snapshot_restore", snapshot_id=snapshot_id))

    assert '    name: "table" → "{{desk}}"' in restore(edit["snapshot_id"])["restored"]
    whole = alpha.tool("guild_snapshot", save=True)["snapshot_id"]
    without_role = alpha.tool("apply", token=alpha.confirmed("role_delete", role_id=role))["snapshot_id"]
    alpha.call("apply", token=alpha.confirmed("category_delete", category_id=category))
    restored = restore(without_role)
    assert [text for text in restored["not_restored"] if "who had it" in text]
    assert alpha.roles()["crew"]["permissions"] == ["attach_files"]
    assert alpha.can_see(discord.add_person("ann", [restored["new_ids"][role]]), desk["id"])
    assert list(restore(whole)["new_ids"]) == [category]
    assert alpha.channels()["{{desk}}"]["parent_id"] == alpha.channels()["Work"]["id"]

    restore(desk["snapshot_id"])
    assert set(alpha.channels()) == {"alpha", "Work"}

    change(alpha, "category_edit", category_id=alpha.channels()["Work"]["id"], name="Play", position=0)
    forum = change(alpha, "channel_create", name="ideas", type="forum")["id"]
    bug = {"id": role, "name": "bug", "moderated": False, "emoji_id": None, "emoji_name": None}
    with discord.backend() as backend:
        backend.edit_channel(int(forum), {"available_tags": [bug]})
    gone = alpha.tool("apply", token=alpha.confirmed("channel_delete", channel_id=forum))
    restore(gone["snapshot_id"])
    found = alpha.channels()
    assert (set(found), list(found["ideas"]["tags"])) == ({"alpha", "Play", "ideas"}, ["bug"])
    with pytest.raises(CounselError, match="nothing to restore"):
        restore(gone["snapshot_id"])
    tag = found["ideas"]["tags"]["bug"]
    post = change(alpha, "thread_create", channel_id=found["ideas"]["id"], name="x", content="y", tags=tag)
    assert alpha.said(post["id"]) == ["y"]
    assert discord.calls("POST", "/threads")[0].body["applied_tags"] == [tag]

    # A server can also hide its channels by taking the permission from @everyone.
    change(alpha, "role_edit", role_id=discord.server_id, permissions=[])
    for kind, params in [
        ("role_edit", {"permissions": "view_channel"}),
        ("overwrite_set", {"channel_id": alpha.channel, "allow": "view_channel"}),
    ]:
        with pytest.raises(CounselError, match=r"to everyone.*needs an owner"):
            change(alpha, kind, role_id=discord.server_id, **params)
