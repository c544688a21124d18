"""An agent on Slack, as people meet it."""

import io

import pytest
from PIL import Image

from counsel.testing import Gate, reply, say, until, use

slow = pytest.mark.integration


def test_a_channels_message_is_answered_in_its_thread_where_the_talk_goes_on_without_a_mention(team, slack):
    ann, general = slack.add_person("ann"), slack.add_channel("general")
    alpha = team.add("alpha", allow={"users": [ann]}).start()
    slack.say(general, "The word is quince.", by=ann)
    asked = slack.say(general, f"{alpha.mention} is a < b && c?")
    assert slack.wait_for("echo: @alpha is a < b && c?").chat_id == asked.id
    request = alpha.model.requests[0]
    assert "quince" in request.text and request.envelopes[0]["source"] == "slack"
    assert "Discord" not in request.system
    until(lambda: slack.fresh(asked).reactions == ["✅"])

    slack.say(asked.id, "And then?")
    slack.wait_for("echo: And then?", asked.id)
    slack.say(asked.id, f"<@{ann}> have a look")
    slack.say(asked.id, "Will do.", by=ann)
    alpha.wait_idle()
    assert len(alpha.said()) == 2 and "a < b" in alpha.model.requests[-1].text

    other = alpha.ask("Something else")
    assert other.chat_id != asked.id and "a < b" not in alpha.model.requests[-1].text
    slack.say(dm := slack.dm("alpha"), "In private")
    assert slack.wait_for("echo: In private").chat_id == dm


def test_the_mention_that_invites_the_bot_is_answered_once(alpha, slack):
    asked = slack.say(slack.add_channel("sales", members=[slack.owner]), f"{alpha.mention} look at this")
    slack.invite_mentioned(asked, "alpha")
    slack.wait_for("echo: @alpha look at this", asked.id)
    alpha.wait_idle()
    assert alpha.said(asked.id) == ["echo: @alpha look at this"]


def test_an_answer_to_a_teammate_in_a_home_channels_thread_is_for_that_teammate_alone(team, slack):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    asked = slack.say(alpha.channel, f"{beta.mention} deploy")
    slack.wait_for("echo: @beta deploy", asked.id)
    slack.say(asked.id, "yes")
    slack.wait_for("echo: yes", asked.id)
    alpha.wait_idle()
    assert alpha.model.count == 0


def test_a_command_from_the_menu_of_a_message_without_replies_is_answered(alpha, slack):
    note = slack.say(slack.add_channel("general"), "Nobody answers this")
    assert "alpha" in slack.submit(slack.shortcut(note, "alpha", "Run a command"), {"field": "status"}).text


def test_the_model_pings_no_crowd_and_files_go_both_ways(alpha, slack):
    Image.new("RGB", (8, 8)).save(photo := io.BytesIO(), "PNG")
    (alpha.dirs.workspace / "out.txt").write_text("made")
    text = f"@channel <!here> <@{slack.owner}> https://a.example"
    alpha.model.will(
        lambda request: use("reply", chat_id=request.chat_id, text=text, files=["out.txt"]), say("")
    )
    answer = alpha.ask("Look", files={"photo.png": photo.getvalue()})
    assert answer.pinged == [slack.owner] and '"image"' in repr(alpha.model.requests[0].body).replace(
        "'", '"'
    )
    assert [post.files for post in alpha.posts(answer.chat_id)] == [{"out.txt": b"made"}, {}]
    assert {call.body["unfurl_links"] for call in slack.calls("", "chat.postMessage")} == {"false"}


def test_commands_work_by_slash_and_from_inside_a_thread(alpha, slack):
    assert "Did you mean status" in slack.command(alpha.channel, "alpha", "staus").text
    stranger = slack.add_person("eve")
    assert "Only a listed" in slack.command(alpha.channel, "alpha", "status", by=stranger).text

    def by_mention(asked):
        slack.say(asked.id, f"{alpha.mention} /stop")

    def by_menu(asked):
        slack.submit(slack.shortcut(asked, "alpha", "Run a command"), {"field": "stop"})

    for stop in (by_mention, by_menu, lambda _: slack.command(alpha.channel, "alpha", "stop")):
        alpha.model.will(gate := Gate())
        asked = alpha.hear("Work.")
        gate.wait()
        stop(asked)
        alpha.wait_idle()
        until(lambda asked=asked: slack.wait_for("Stopped", after=asked.id))
        gate.open()
    assert alpha.model.count == 3
    assert alpha.ask(f"{alpha.mention} /tmp is full").text.endswith("/tmp is full")


def test_approvals_and_questions_take_buttons_forms_menus_and_typed_answers(team, slack):
    alpha = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}).start()
    options = [{"label": label, "description": ""} for label in ("Red", "Green", "Blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": True}
    calls = [use("Bash", command=f"touch {name}") for name in ("clicked", "refused", "typed")]
    alpha.model.will(*calls, use("AskUserQuestion", questions=[question]), say("Made."))
    asked = alpha.hear("Make them.")
    card = slack.wait_for("touch clicked", asked.id)
    slack.click(card, "Allow once")
    form = slack.click(slack.wait_for("touch refused", asked.id), "Deny with a reason")
    assert "Denied" in slack.submit(form, {"field": "Not that one."}).text
    slack.wait_for("touch typed", asked.id)
    slack.say(asked.id, "yes")
    slack.select(slack.wait_for("Which?", asked.id), ["0", "2"])
    slack.wait_for("Made.", asked.id)
    assert sorted(path.name for path in alpha.dirs.workspace.glob("*ed")) == ["clicked", "typed"]
    assert "Not that one." in alpha.model.requests[2].results[0]
    assert "Red, Blue" in alpha.model.requests[-1].results[0]
    until(lambda: not any(post.buttons for post in alpha.posts()))
    assert "touch clicked" in slack.fresh(card).text


@slow
def test_an_edit_or_a_deletion_counts_until_the_turn_begins(alpha, slack):
    alpha.control("pause", by="a test")
    edited, deleted = alpha.hear("Teh first"), alpha.hear("The second")
    slack.say(deleted.id, "so it leaves a tombstone", by=slack.add_person("eve"))
    slack.edit(edited, "The first")
    slack.delete(deleted)
    alpha.wait_idle()
    alpha.control("unpause")
    slack.wait_for("echo: The first", edited.id)
    alpha.wait_idle()
    assert alpha.said() == ["echo: The first"]


@slow
def test_a_long_hand_off_arrives_whole_in_the_teammates_turn(team, slack):
    alpha, beta = team.add("alpha"), team.add("beta")
    team.start()
    text = "\n".join(f"**{number}** 世界の言葉 <b> ✅" for number in range(200))
    alpha.model.will(reply(f"@beta please:\n{text}"), say(""))
    beta.model.will(say("NO_REPLY"))
    asked = alpha.hear("Hand it over.")
    [envelope] = beta.model.wait_for("please:").envelopes
    assert envelope["chat_id"] == asked.id and "missing_parts" not in envelope
    assert envelope["text"].count("世界の言葉 <b> ✅") == 200 and "/" not in envelope["text"]


@slow
def test_a_user_group_is_listed_and_a_webhooks_alert_is_answered_in_its_thread(team, slack):
    ops, alerts = slack.add_role("ops"), slack.add_channel("alerts")
    ann, monitor = slack.add_person("ann", [ops]), slack.add_person("monitor", is_bot=True)
    watch = [{"channel": alerts, "senders": [monitor], "prompt": "Explain it."}]
    alpha = team.add("alpha", allow={"roles": [ops]}, watch=watch).start()
    assert alpha.ask("Hello", by=ann).text == "echo: Hello"
    slack.set_roles(ann, [])
    alpha.hear("Again", by=ann)
    alert = slack.say(alerts, "", by=monitor, attachments=[{"title": "Disk full", "text": "97% on db1"}])
    assert slack.wait_for("97% on db1", by=alpha.id).chat_id == alert.id
    assert not [text for text in alpha.said() if "Again" in text]


@slow
def test_diff_and_undo_work_in_a_thread(alpha, slack):
    git = "git -c user.name=a -c user.email=a@example.org"
    make = f"git init -q app; cd app; echo one > f; git add f; {git} commit -qm One"
    alpha.model.will(use("Bash", command=make), say("Made."))
    thread = alpha.ask("Make it.").chat_id
    alpha.model.will(use("Bash", command=f"echo two > {alpha.dirs.workspace}/app/f"), say("Changed."))
    after = slack.say(thread, "Change it.")
    [line] = until(
        lambda: [post for post in slack.messages(thread, after=after.id) if "Undo" in post.buttons]
    )
    slack.click(line, "Diff")
    until(
        lambda: [
            p for p in slack.messages(thread) if "+two" in p.text or b"+two" in b"".join(p.files.values())
        ]
    )
    slack.click(line, "Undo")
    until(lambda: (alpha.dirs.workspace / "app/f").read_text() == "one\n")


@slow
def test_a_progress_message_a_schedule_and_a_goal_each_show_in_their_thread(at_noon, team, slack):
    alpha = team.add("alpha", progress_after="1s").start()
    alpha.model.will(use("schedule_create", prompt="Say tea.", after="5m"), gate := Gate())
    asked = alpha.hear("Remind me.")
    gate.wait()
    [progress] = until(lambda: [post for post in alpha.posts(asked.id) if "Stop" in post.buttons])
    slack.click(progress, "Stop")
    until(lambda: progress.id not in [post.id for post in alpha.posts()])
    alpha.wait_idle()
    alpha.model.will(say("Tea!"))
    team.advance(301)
    assert slack.wait_for("Tea!").chat_id == asked.id

    alpha.model.will(use("Bash", command="touch made"), say("I made it."))
    team.ctl(
        "goals", "alpha", "--create", "make", "--prompt", "Make it", "--check", "test -e made"
    ).check_returncode()
    thread = slack.wait_for("I made it.").chat_id
    assert thread not in (alpha.channel, asked.id) and slack.wait_for("is *met*", thread)


def test_the_answer_to_long_work_mentions_its_asker_in_the_thread(team, alpha, slack):
    alpha.model.will(gate := Gate(say("At last.")))
    asked = slack.say(slack.add_channel("general"), f"{alpha.mention} something long")
    gate.wait()
    team.advance(61)
    gate.open()
    assert slack.wait_for("At last.", asked.id).pinged == [slack.owner]
