import json
import re

from counsel.testing import Gate, say, until, use


def test_the_first_request_is_small_and_does_not_contradict_itself(team, discord):
    alpha, _ = team.add("alpha", persona="engineer"), team.add("beta")
    alpha.start().ask("what is the plan now")
    request = alpha.model.requests[0]
    whole = json.dumps(request.body, ensure_ascii=False, separators=(",", ":"))

    assert len(whole.encode()) <= 36 * 1024
    assert "terminal" not in request.system and "only when the user asks" not in whole
    assert "EnterWorktree" not in whole and "mcp__counsel__finish_task" in request.tools
    assert "is_owner" in request.system and "<overheard>" in request.system
    assert len(re.search("<channel source.*</channel>", request.new_text)[0]) <= 215
    assert "Every member of the server can read it. Owners: @owner." in request.new_text


def test_a_name_becomes_a_mention_and_the_answer_to_long_work_pings_its_asker(team, discord):
    team.configure(timezone="UTC")
    ann = discord.add_person("ann.lee")
    alpha = team.add("alpha", allow={"users": [ann]}).start()
    until(lambda: "ann.lee" in str(alpha.control("people")))
    alpha.model.will(say("Ask @Ann.Lee. Not @nobody."), gate := Gate(say("It took a while.")))
    quick = alpha.ask("who knows?")
    assert quick.text == f"Ask <@{ann}>. Not @nobody." and not quick.raw.get("message_reference")

    asked = alpha.hear("due <t:1800582690:R>", by=ann)
    gate.wait()
    assert alpha.model.requests[-1].envelopes[0]["text"] == "due 2027-01-22 01:51 UTC"
    team.advance(61)
    gate.open()
    assert discord.wait_for("It took a while.").raw["message_reference"]["message_id"] == asked.id
    assert discord.calls("POST", f"{alpha.channel}/messages")[-1].body["allowed_mentions"]["replied_user"]


def test_the_answer_to_long_work_in_a_new_thread_mentions_its_asker(team, discord):
    alpha = team.add("alpha").start()
    alpha.model.will(use("open_thread", title="Long"), say("NO_REPLY"), gate := Gate(say("At last.")))
    alpha.hear("something long")
    gate.wait()
    team.advance(61)
    gate.open()
    answer = discord.wait_for("At last.")
    assert answer.chat_id != alpha.channel and answer.pinged == [discord.owner]
