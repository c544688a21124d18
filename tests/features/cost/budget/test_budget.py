"""Budgets, against the costs that the real Claude Code reports."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from counsel.core.prices import estimate
from counsel.runtime.board import Board
from counsel.testing import Gate, say, until, use
from tests.clock import move_to

ZONE = "Asia/Tokyo"
MODEL = "claude-sonnet-4-6"  # $3 for a million input tokens, and $15 for output


def costing(usd, step):
    return step.using(0, round(usd / 15 * 1e6))


@pytest.fixture
def team(team):
    team.configure(timezone=ZONE)
    move_to(team, 12)  # so that a real midnight cannot fall inside the test
    return team


def spent(agent):
    return pytest.approx(agent.status()["spend"]["today_usd"], abs=0.001)


def click_raise(discord, notice, **options):
    (label,) = notice.buttons
    return discord.click(notice, label, **options).text


def test_the_message_after_the_cap_is_held_until_it_is_raised_or_the_day_ends(team, discord):
    listed = discord.add_person("listed")
    alpha = team.add("alpha", model=MODEL, budget={"daily_usd": 1}, allow={"users": [listed]}).start()
    alpha.model.will(costing(0.6, say("one")), costing(0.6, say("two")))
    alpha.model.will(costing(0.6, say("three")), costing(0.3, say("four")))
    alpha.ask("first")
    assert alpha.notices() == []
    alpha.ask("second")
    assert (alpha.said(), alpha.status()["queue"]) == (["one", "two"], 0)
    assert discord.owner in discord.wait_for("120% of my daily budget").pinged

    alpha.kill()
    calls = alpha.start().model.count
    held = alpha.ask("third")
    assert "$1.20 of $1.00" in held.text
    assert (alpha.model.count, alpha.status()["state"], spent(alpha)) == (calls, "held", 1.2)
    assert "Only an owner" in click_raise(discord, held, by=listed)
    assert "to $1.70 for today" in click_raise(discord, held)
    discord.wait_for("three")
    alpha.wait_idle()
    assert "to $1.70 for today" in click_raise(discord, held)

    asked = discord.say(discord.dm("alpha", listed), "fourth", by=listed)
    again = discord.wait_for("used up my daily budget: $1.80 of $1.70", alpha.channel, after=asked.id)
    assert "$1.80 today" in discord.command(alpha.channel, "alpha", "cost").text
    move_to(team, 23, days=0)
    alpha.wait_idle()
    assert alpha.status()["state"] == "held"
    team.advance(3600)
    discord.wait_for("four")
    alpha.wait_idle()
    assert spent(alpha) == 0.3
    assert "no longer applies" in click_raise(discord, again)
    alpha.kill()
    assert [row["usd"] for row in Board(team.paths).ledger("alpha")] == pytest.approx([1.8, 0.3])


def test_a_runaway_turn_is_stopped_and_a_turn_that_is_cut_off_counts_once(team, discord):
    alpha = team.add("alpha", model=MODEL, budget={"daily_usd": 3, "turn_usd": 1}).start()
    work = costing(0.6, use("Bash", command="true"))
    never = Gate()
    alpha.model.will(work, work, never)
    alpha.hear("loop")
    discord.wait_for("I stopped this turn at $1.20")
    until(lambda: not alpha.claude_pids)
    alpha.model.lines.clear()
    alpha.model.will(costing(0.3, say("cheap")))
    assert alpha.ask("next").text == "cheap"
    assert spent(alpha) == 1.5

    alpha.model.will(work, gate := Gate())
    alpha.hear("crash")
    gate.wait()
    until(lambda: spent(alpha) == 2.1)
    alpha.kill()
    alpha.model.will(costing(0.3, say("recovered")))
    alpha.start()
    discord.wait_for("recovered")
    alpha.wait_idle()
    assert spent(alpha) == 2.4

    alpha.model.will(costing(0.75, use("Bash", command="true")), never)
    alpha.hear("past the day's cap")
    held = discord.wait_for("used up my daily budget")
    until(lambda: not alpha.claude_pids)
    alpha.model.lines.clear()
    alpha.model.will(costing(0.15, say("carried on")))
    click_raise(discord, held)
    discord.wait_for("carried on")
    alpha.wait_idle()
    assert 'redelivered="true"' in alpha.model.requests[-1].new_text
    assert spent(alpha) == 3.3


def test_a_subagent_that_runs_away_between_turns_is_stopped(team, discord):
    alpha = team.add("alpha", model=MODEL, budget={"turn_usd": 1}).start()
    work = Gate(use("Bash", command="true").using(100_000))
    alpha.model.will(use("Agent", description="Dig", prompt="Dig on", run_in_background=True))
    alpha.model.default = lambda request: say("started") if "<channel source" in request.text else work
    assert alpha.ask("go").text == "started"
    work.open()
    discord.wait_for("I stopped my work in the background at $1.21", alpha.channel)
    until(lambda: not alpha.claude_pids)
    assert {row["cause"] for row in alpha.control("spend")} == {"person", "background"}


def test_the_teams_budget_counts_an_agent_that_is_down_and_one_raise_frees_all(team, discord):
    team.configure(budget={"monthly_usd": "$1"})
    alpha, beta = team.add("alpha", model=MODEL), team.add("beta", model=MODEL)
    team.start()
    alpha.model.will(costing(0.9, say("a")))
    beta.model.will(costing(0.15, say("b")), costing(0.03, say("freed")))
    alpha.ask("spend")
    alpha.kill()
    beta.ask("spend")
    assert ["90% of the team’s monthly budget" in text for text in alpha.notices() + beta.notices()] == [True]
    assert "$1.05 of $1.00" in beta.ask("more").text

    for file in alpha.dirs.private.iterdir():
        if file.name.startswith("state.db"):
            file.unlink()
    assert spent(alpha.start()) == 0.9
    click_raise(discord, discord.command(alpha.channel, "alpha", "cost").message)
    discord.wait_for("freed")


def test_counselctl_cost_adds_up_running_and_stopped_agents_by_day_agent_and_cause(team):
    team.add("alpha"), team.add("beta")
    board, today = Board(team.paths), datetime.now(ZoneInfo(ZONE)).date()
    days = [(today - timedelta(days=back)).isoformat() for back in (30, 2, 1)]
    team.paths.team.mkdir(parents=True)
    for name, cause, amounts in [("alpha", "person", (9, 1, 2)), ("beta", "schedule", (9, 0.5, 0.25))]:
        rows = [
            {"day": day, "cause": cause, "usd": usd, "turns": 1}
            for day, usd in zip(days, amounts, strict=True)
        ]
        board.publish_days(name, rows)
    team.agents["alpha"].start()

    report = json.loads(team.ctl("cost", "--json").stdout)
    assert (report["total_usd"], len(report["by_day"]), report["by_day"][days[2]]) == (3.75, 14, 2.25)
    assert report["by_agent"] == {"alpha": 3, "beta": 0.75}
    assert report["by_cause"] == {"person": 3, "schedule": 0.75}
    assert f"{days[0]}  $9.00  {'█' * 24}" in team.ctl("cost", "beta", "--days", "40").stdout


def test_the_estimate_of_a_request_agrees_with_claude_code(team):
    alpha, estimated = team.add("alpha").start(), 0
    for model in ("haiku", "sonnet", "opus"):
        alpha.configure(model=model)
        alpha.reload()
        alpha.model.will(say("ok").using(50_000, 10_000))
        alpha.ask("hi")
        tokens = {"input_tokens": 50_000, "output_tokens": 10_000}
        estimated += estimate(alpha.model.requests[-1].body["model"], tokens)
        assert spent(alpha) == estimated


def test_what_a_removed_agent_spent_still_shows_in_cost(team):
    team.add("alpha")
    team.paths.team.mkdir(parents=True)
    today = datetime.now(ZoneInfo(ZONE)).date().isoformat()
    Board(team.paths).publish("gone", "spend", [{"day": today, "cause": "person", "usd": 2, "turns": 1}])
    assert json.loads(team.ctl("cost", "--json").stdout)["by_agent"] == {"gone": 2}
