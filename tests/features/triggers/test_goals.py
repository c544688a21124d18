import json

import pytest

from counsel.core.errors import CounselError
from counsel.features.triggers.goals import judge
from counsel.features.triggers.goals.checking import is_same_output
from counsel.features.triggers.goals.terms import terms_of
from counsel.testing import Gate, say, until, use


def goal(agent, key):
    return next(found for found in agent.control("goals") if found["key"] == key)


def reaches(agent, key, state):
    until(lambda: goal(agent, key)["state"] == state, f"{key} to be {state}")
    return goal(agent, key)


def each_round(*commands):
    """The model runs one command a round, and the last one in every further round."""
    left = list(commands)

    def line(request):
        if not request.envelopes:
            return say("I tried something.")
        return use("Bash", command=left.pop(0) if left[1:] else left[0])

    return line


def test_a_check_that_exits_0_is_met_although_it_leaves_a_process_running(alpha):
    alpha.call("goal_set", key="up", prompt="Try", check="sleep 600 & echo up")
    assert reaches(alpha, "up", "met")["rounds"] == []
    assert alpha.model.count == 0


def test_rounds_follow_until_the_check_passes_also_across_a_kill(at_noon, team, discord, alpha):
    gate = Gate(say("never"))
    alpha.model.will(use("Bash", command="echo 1 > n"), say("I wrote 1."), gate)
    check = 'echo "n is $(cat n)" >&2; grep -qx 2 n'
    made = team.ctl("goals", "alpha", "--create", "two", "--prompt", "Make n 2", "--check", check)
    assert made.returncode == 0, made.stderr
    gate.wait()
    second = alpha.model.requests[-1].new_text
    assert all(part in second for part in ("round 2", "n is 1", "[Exit code 1]", "I wrote 1.", "Make n 2"))

    alpha.kill()
    gate.open()
    alpha.model.will(use("Bash", command="echo 2 > n"), say("Now it is 2."))
    alpha.start()
    done = reaches(alpha, "two", "met")
    assert [found["outcome"] for found in done["rounds"]] == ["progress", "met"]
    assert done["spent_usd"] == pytest.approx(alpha.status()["spend"]["today_usd"])
    discord.wait_for("is **met**", done["chat_id"])
    assert done["chat_id"] != alpha.channel
    assert alpha.said(done["chat_id"]) == ["I wrote 1.", "Now it is 2."]
    assert [post.pinged for post in alpha.posts() if post.pinged] == [[discord.owner]]
    assert json.loads(team.ctl("goals", "alpha", "--json").stdout)[0]["state"] == "met"
    brief = until(lambda: [g for g in json.loads(alpha.call("team_status"))["goals"] if g["state"] == "met"])
    assert (brief[0]["agent"], brief[0]["last_report"]) == ("alpha", "Now it is 2.")


@pytest.mark.parametrize("ends_its_turns", [True, False])
def test_a_goal_whose_check_never_passes_stops_within_its_budget(at_noon, discord, alpha, ends_its_turns):
    busy = use("Bash", command="date +%N >> work")
    alpha.model.default = each_round("date +%N >> work") if ends_its_turns else busy
    alpha.call("goal_set", key="never", prompt="Try", check="false", usd=0.025)
    first = reaches(alpha, "never", "spent")
    ping = discord.wait_for("is **spent**", first["chat_id"])
    alpha.wait_idle()
    assert 0.012 < alpha.status()["spend"]["today_usd"] <= 0.025
    assert (ping.pinged, alpha.status()["queue"]) == ([discord.owner], 0)

    discord.click(ping, "Continue").acknowledged()
    discord.wait_for("is **spent**", first["chat_id"], after=ping.id)
    alpha.wait_idle()
    assert 0.025 < alpha.status()["spend"]["today_usd"] <= 0.05 == goal(alpha, "never")["budget_usd"]


def test_the_step_that_uses_the_budget_up_can_still_meet_the_goal(alpha):
    alpha.model.default = use("Bash", command="touch done")
    alpha.call("goal_set", key="last", prompt="Try", check="test -e done", usd=0.001)
    reaches(alpha, "last", "met")
    assert alpha.model.count == 1


def test_a_check_that_passes_late_is_credited_to_the_last_round(team, alpha):
    alpha.model.default = say("CI is running.")
    alpha.call("goal_set", key="late", prompt="Try", check="test -e done", every="1h")
    until(lambda: "apart" in goal(alpha, "late")["note"])
    (alpha.dirs.workspace / "done").touch()
    team.advance(3601)
    assert [found["outcome"] for found in reaches(alpha, "late", "met")["rounds"]] == ["met"]


def test_three_rounds_without_a_change_are_stuck_and_a_stop_is_not_followed_by_a_round(discord, alpha):
    alpha.model.default = each_round("true", "touch new", "true")
    alpha.call("goal_set", key="idle", prompt="Try", check='echo "1 failed in 0.${RANDOM}s"; false')
    stuck = reaches(alpha, "idle", "stuck")
    assert [found["outcome"] for found in stuck["rounds"]] == ["no change", "progress", *["no change"] * 3]

    alpha.model.will(gate := Gate())
    alpha.control("goal_continue", key="idle")
    gate.wait()
    discord.command(stuck["chat_id"], "alpha", "stop")
    discord.wait_for("its round was cut off", stuck["chat_id"])
    gate.open()
    assert (goal(alpha, "idle")["state"], len(goal(alpha, "idle")["rounds"])) == ("stuck", 6)


def test_a_kept_goal_costs_nothing_until_its_check_fails_and_then_keeps_its_pace(team, discord, alpha):
    green, checks = alpha.dirs.workspace / "green", alpha.dirs.workspace / "checks"
    green.parent.mkdir(parents=True, exist_ok=True)
    green.touch()
    alpha.model.default = each_round("true", "touch green")
    options = {"key": "green", "prompt": "Keep it", "check": "echo >> checks; test -e green", "every": "1h"}
    discord.command(alpha.channel, "alpha", "goals", keep=True, **options)
    until(lambda: alpha.control("goals"))
    thread = reaches(alpha, "green", "met")["chat_id"]
    alpha.restart()
    team.advance(3601)
    until(lambda: checks.read_text() == "\n\n")
    assert alpha.model.count == 0

    green.unlink()
    until(lambda: team.advance(3601) or goal(alpha, "green")["rounds"])
    until(lambda: "apart" in goal(alpha, "green")["note"] or green.exists())
    team.advance(3601)
    assert len(reaches(alpha, "green", "met")["rounds"]) == 2
    until(lambda: any(post.pinged for post in alpha.posts(thread)))
    listing = discord.command(alpha.channel, "alpha", "goals")
    until(lambda: "**met**, and kept" in listing.text)


def test_without_a_check_a_fresh_small_session_judges_and_a_dm_stays_private(discord, alpha):
    dm = discord.dm("alpha")
    alpha.model.will(
        use("goal_set", key="poem", prompt="Write a secret rhyme"),
        *(say("It is set."), say("Roses are red."), say("NOT MET\nNothing rhymes.")),
        *(say("Red, and off to bed."), say("**MET**: it rhymes.")),
    )
    discord.say(dm, "Set a goal")
    discord.wait_for("is **met**", dm)
    judged, second, judged_again = alpha.model.requests[3:]
    assert ("haiku" in judged.body["model"], "haiku" in second.body["model"]) == (True, False)
    assert "Roses are red." in judged.text and "Nothing rhymes." in second.new_text
    assert not {"Bash", "Write", "mcp__counsel__reply"} & set(judged.tools)
    assert [message["role"] for message in judged_again.body["messages"]].count("assistant") == 0
    assert not any("MET" in text for text in alpha.said())
    assert {post.chat_id for post in alpha.posts()} == {dm}
    assert "rhyme" not in alpha.call("team_status")
    listing = discord.command(alpha.channel, "alpha", "goals")
    until(lambda: listing.text == "There are no goals.")


def test_the_agent_cannot_change_its_goal_without_a_tap_and_no_round_starts_while_it_waits(team, discord):
    mate = discord.add_person("mate", is_bot=True)
    alpha = team.add("alpha", teammates={"mate": mate}).start()
    alpha.model.will(
        use("goal_set", key="other", prompt="More money"),
        use("goal_set", key="hard", prompt="Do it", check="true", usd=50),
        use("delegate", to="mate", task="Help"),
        say("I wait."),
    )
    alpha.call("goal_set", key="hard", prompt="Do it", check="false")
    until(lambda: goal(alpha, "hard")["note"] == "it waits for a task")
    team.advance(400)
    alpha.wait_idle()
    (waiting,) = alpha.control("goals")
    assert (waiting["check"], waiting["budget_usd"], len(waiting["rounds"])) == ("false", 5, 1)
    assert "cannot set another" in alpha.model.requests[1].results[0]

    card = discord.wait_for("May I change the goal")
    discord.click(card, "Change it").acknowledged()
    assert reaches(alpha, "hard", "met")["budget_usd"] == 50


def test_a_person_who_may_only_ask_gets_nothing_written_through_a_goal(team, discord):
    intern = discord.add_person("intern")
    team.configure(people={intern: {"powers": "report"}})
    alpha = team.add("alpha", allow={"users": [intern]}).start()
    options = {"key": "sly", "prompt": "Write the file"}
    refused = discord.command(alpha.channel, "alpha", "goals", by=intern, check="touch x", **options)
    until(lambda: "needs an approver" in refused.text)

    alpha.model.will(use("goal_set", check="touch x", **options), say("It was denied."))
    alpha.hear("Set a goal", by=intern)
    card = until(lambda: [post for post in alpha.posts() if "Deny" in post.buttons])[0]
    assert "touch x" in card.text and ("intern" in card.text or intern in card.text)
    discord.click(card, "Deny")
    discord.wait_for("It was denied.")
    assert alpha.control("goals") == []

    alpha.model.will(use("Write", file_path=str(alpha.dirs.workspace / "x"), content="x"), say("No."))
    discord.command(alpha.channel, "alpha", "goals", by=intern, **options)
    thread = until(lambda: alpha.control("goals") and goal(alpha, "sly")["chat_id"])
    card = until(lambda: [post for post in alpha.posts(thread) if "Deny" in post.buttons])[0]
    assert "intern" in card.text or intern in card.text
    assert not (alpha.dirs.workspace / "x").exists()

    discord.command(thread, "alpha", "stop", by=intern)
    ping = discord.wait_for("is **stuck**", thread)
    again = discord.click(ping, "Continue", by=intern)
    until(lambda: "full powers" in again.text)
    assert (ping.pinged, goal(alpha, "sly")["state"]) == ([intern], "stuck")


def test_the_rules_for_commands_apply_to_a_check_when_it_is_set_and_when_it_runs(team):
    alpha = team.add("alpha", permissions={"deny": ["Bash(rm *)"]}).start()
    with pytest.raises(CounselError, match=r"permissions\.deny refuses that `check`"):
        alpha.call("goal_set", key="a", prompt="x", check="rm -f x")
    alpha.call("goal_set", key="a", prompt="x", check="ls", keep=True)
    reaches(alpha, "a", "met")
    alpha.configure(permissions={"deny": ["Bash(ls *)"]})
    alpha.reload()
    team.advance(601)
    assert "permissions.deny" in reaches(alpha, "a", "stuck")["note"]
    assert team.ctl("goals", "alpha", "--cancel", "a").stdout == "Cancelled the goal a.\n"
    assert (goal(alpha, "a")["state"], alpha.model.count) == ("cancelled", 0)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"prompt": " "}, "what to achieve"),
        ({"usd": 0}, "above 0"),
        ({"usd": float("nan")}, "above 0"),
        ({"every": "5"}, "not a duration"),
        ({"every": "0"}, "between one second"),
        ({"check": None, "keep": True}, "needs a `check`"),
    ],
)
def test_bad_terms_are_refused_with_a_next_step(given, advice):
    with pytest.raises(CounselError, match=advice):
        terms_of(**{"prompt": "x", "check": "true", "every": None, "usd": 1, "keep": False} | given)


def test_only_a_plain_met_counts_and_timings_are_no_change():
    assert all(judge.result_of(text).is_met for text in ("MET", "**Met**\nIt is.", "Verdict: MET. Good"))
    assert not any(judge.result_of(text).is_met for text in ("NOT MET", "", "Met only in part", "Metal"))
    assert is_same_output("12:00:01 2 failed in 0.31s", "12:07:45 2 failed in 1.02s")
    assert not is_same_output("2 failed in 0.31s", "1 failed in 0.31s")


def test_a_goal_ends_when_its_asker_loses_access_and_is_gone_once_they_are_erased(team, discord):
    ana = discord.add_person("ana")
    alpha = team.add("alpha", allow={"users": [ana]}).start()
    alpha.model.will(gate := Gate())
    discord.command(alpha.channel, "alpha", "goals", by=ana, key="hers", prompt="Find quince", check="false")
    gate.wait()
    assert goal(alpha, "hers")["asker_id"] == ana

    alpha.configure(allow={"users": []})
    alpha.reload()
    assert "lost access" in reaches(alpha, "hers", "cancelled")["note"]
    discord.wait_for("the goal hers")
    gate.open()
    alpha.wait_idle()
    assert alpha.model.count == 1

    alpha.stop()
    erased = team.ctl("erase", "--person", ana, "--yes")
    assert erased.returncode == 0, erased.stderr
    assert b"quince" not in alpha.dirs.database.read_bytes()
    assert alpha.start().control("goals") == []


def test_a_round_has_the_powers_that_its_askers_roles_give_now(team, discord):
    role, ivan = discord.add_role("interns"), discord.add_person("ivan")
    team.configure(people={role: {"powers": "report"}})
    alpha = team.add("alpha", allow={"users": [ivan]}).start()
    alpha.model.will(say("Not yet."), say("NOT MET"), use("Bash", command="touch x"))
    discord.command(alpha.channel, "alpha", "goals", by=ivan, key="write", prompt="Write x", every="1h")
    until(lambda: alpha.model.count == 2)
    alpha.wait_idle()
    alpha.stop()
    with discord.backend() as backend:
        backend.guilds[int(discord.server_id)].members[int(ivan)].role_ids.append(int(role))
    team.advance(3700)
    alpha.start()
    assert "`ivan`" in discord.wait_for("touch x").text and not (alpha.dirs.workspace / "x").exists()
