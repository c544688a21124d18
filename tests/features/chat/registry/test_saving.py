import json
import re
from pathlib import Path

import pytest
import yaml

from counsel.core.errors import CounselError
from counsel.features.chat.registry.kinds import KINDS

GREET = """\
actions:
  - key: greet
    kind: message_send
    params: {channel_id: "{{channel.id}}", content: "{{user.name}} said {{message.content}}"}
    requires: {not: {user: "900000000000000666"}}
triggers:
  - {key: hello, event: message, match: "^!hello", action: greet}
"""
MANUAL = Path("docs/registry.md")


def action(kind, params, more=""):
    return f"actions:\n- {{key: a, kind: {kind}, params: {{{params}}}{more and ', '}{more}}}\n"


def said(content, more=""):
    return action("message_send", f"content: '{content}'", more)


def calls(count, times):
    steps = [[{"kind": "call", "params": {"action": f"c{n + 1}"}}] * times for n in range(count)]
    actions = [{"key": f"c{n}", "kind": "sequence", "params": {"steps": s}} for n, s in enumerate(steps)]
    return {"actions": [*actions, {"key": f"c{count}", "kind": "session_clear"}]}


FORM = "components:\n- {key: f, type: modal, title: T, fields: [{key: why, label: Why}], action: a}\n"
JOIN = "triggers:\n- {key: t, event: member_join, action: a}\n"
LAUGHS = "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n},' * 9}]\n" for n in range(12))
FAULTS = [
    (action("mesage_send", ""), r"f.yaml:2: actions\[0\].kind: unknown kind. Did you mean message_send\?"),
    (action("message_send", "contnt: x"), r"params.contnt: unknown key. Did you mean content\?"),
    (action("message_send", ""), "give at least one of content"),
    (action("channel_create", "name: x, parent_id: general"), "parent_id: not a Discord id"),
    (action("role_create", "name: x, permissions: [ban_member]"), r"Did you mean ban_members\?"),
    (action("wait", "duration: 5"), "not a duration"),
    (action("call", "action: a"), "circle: actions/a > actions/a"),
    (action("call", "action: gret"), r"there is no action gret. Did you mean greet\?"),
    (action("message_send", "components: [b]"), "there is no component b"),
    (action("message_send", "components: [f]") + FORM, "f is a modal"),
    (action("modal_open", "modal: f") + FORM, "no form answer a form"),
    (action("reply_private", "content: x") + JOIN, "answers a click"),
    (said("x" * 2001), "longer than the limit of 2000"),
    (said("x" * 40_000), "larger than 32 KiB"),
    (said("{{user.nmae}}"), r"Did you mean user.name\?"),
    (said("{{user.__class__}}"), "is unknown"),
    (said("{{7*7}}"), "only look values up"),
    (said("{{created.id}}"), "no earlier step makes anything"),
    (said("{{form.wyh}}") + FORM, "when components/f runs it: .* no value here.*form.why"),
    (said("hi") + JOIN, r"\{\{channel.id\}\} has no value here"),
    (said("x", "requires: {not: {rank: admin}}"), "requires.not.rank: unknown key"),
    (said("x", "requires: {}"), "is empty"),
    (said("x") + "- key: b\n  kind: session_clear\n  requires: #admins\n", "f.yaml:5: .*has no value"),
    (said("x") + "- {key: a, kind: session_clear}\n", "given twice"),
    (said("x") + "triggers:\n- {key: t, event: message, match: '(?<=a)b', action: a}", "not an RE2 pattern"),
    (said("x") + "triggers:\n- {key: t, event: reaction, emoji: ':star:', action: a}", "the emoji itself"),
    (said("x") + "schedules:\n- {key: s, at: '2001-01-01 09:00', action: a}", "not in the future"),
    (said("x") + f"components:\n- {{key: b, label: {'x' * 81}, action: a}}", "at most 80"),
    ("actions:\n- {key: greet, kind: reply_private, params: {content: x}}", "when triggers/hello runs it"),
    (calls(6, 1), "more than 10 deep"),
    (calls(3, 6), "more than 100 steps"),
    ("l0: &l0 ha\n" + LAUGHS, "aliases"),
    (f"a: &a {'x' * 100_000}\nactions: [{'*a,' * 4000}]", "aliases"),
    (f"actions: [{'a,' * 400_000}]", "more than 5000 entries"),
    ("actions: " + "[" * 100_000, "levels"),
    ("action: []", r"Did you mean actions\?"),
    ("", "has no entries"),
]


def test_a_faulty_import_says_what_and_where_and_changes_nothing(alpha):
    alpha.load(GREET)
    before = alpha.registry("read", what="export")
    for source, advice in FAULTS:
        with pytest.raises(CounselError, match=advice):
            alpha.load(source)
    many = [{"key": f"k{number}"} for number in range(5001)]
    for arguments, advice in [
        ({"delete": ["greet"]}, "used by triggers/hello"),
        ({"actions": many}, "5000 entries at most"),
        ({"triggers": many[:1000]}, "1000 triggers at most"),
        ({"actions": [{"key": "a", "kind": "dm_send", "params": {"content": alpha.bot.token}}]}, "secrets"),
        ({"actions": [{"key": "a", "kind": "wait"}]}, r"^actions\[0\].params.duration: missing"),
    ]:
        with pytest.raises(CounselError, match=advice):
            alpha.call("registry_save", **arguments)
    assert alpha.registry("read", what="export") == before
    assert alpha.audit()[-1]["outcome"].startswith("refused: ")

    for text in (alpha.call("registry_guide"), MANUAL.read_text()):
        for example in re.findall(r"```yaml\n(\w.*?)```", text, re.DOTALL):
            assert not alpha.load(example).get("needs_confirmation")
        assert not [name for name in KINDS if name not in text]


def test_an_operator_imports_exports_and_rolls_back(team, alpha, discord, tmp_path):
    def ctl(verb, *arguments, **options):
        return team.ctl("registry", verb, "alpha", *arguments, **options)

    (file := tmp_path / "registry.yaml").write_text(GREET)
    assert "Saved triggers/hello, version 1." in ctl("import", str(file)).stdout
    lounge, member = discord.add_channel("lounge"), discord.add_person("ann")
    alpha.load(GREET.replace("said", "wrote"))
    discord.say(lounge, "!hello 1", by=member)
    discord.wait_for("ann wrote !hello 1")

    assert ctl("rollback", "greet").stdout == "Saved actions/greet, version 3.\n"
    discord.say(lounge, "!hello 2", by=member)
    discord.wait_for("ann said !hello 2")
    assert "rollback to v1" in ctl("history", "greet").stdout
    assert yaml.safe_load(exported := ctl("export").stdout) == yaml.safe_load(GREET)
    assert alpha.load(exported)["unchanged"] == 2
    assert re.search(r"triggers/hello +1 +message +greet", ctl("list").stdout)
    assert yaml.safe_load(ctl("show", "greet").stdout)["used_by"] == ["triggers/hello"]
    assert re.search(rf"ann \({member}\) +run triggers/hello v1 +message \d+ +done", ctl("audit").stdout)

    alpha.call("registry_save", delete=["hello"])
    assert json.loads(alpha.call("registry_save", rollback="hello"))["saved"] == {"triggers/hello": 3}

    wipe = action("channel_delete", f"channel_id: '{lounge}'")
    refused = ctl("import", "-", stdin=wipe)
    assert refused.returncode == 1
    assert "deletes the channel #lounge" in refused.stderr and "--yes" in refused.stderr
    assert ctl("import", "-", "--yes", stdin=wipe).returncode == 0


def test_a_reload_turns_the_registry_on_and_off_and_nothing_of_it_is_loaded_before(team, discord):
    beta = team.add("beta").start()
    assert "_re2" not in Path(f"/proc/{beta.pid}/maps").read_text()
    with pytest.raises(CounselError, match="manage_server: true"):
        beta.control("registry", verb="read", arguments={"what": "list"})

    beta.configure(manage_server=True)
    beta.reload()
    button = {"key": "b", "label": "Go", "action": "a"}
    beta.call("registry_save", components=[button], **yaml.safe_load(action("reply_private", "content: hi")))
    beta.call("guild_change", kind="message_send", params={"channel_id": beta.channel, "components": ["b"]})
    assert discord.click(beta.posts()[0], "Go").text == "hi"

    beta.configure(manage_server=False)
    beta.reload()
    assert discord.click(beta.posts()[0], "Go").text == "This is no longer in use."
    with pytest.raises(CounselError, match="no tool"):
        beta.call("guild_snapshot")
