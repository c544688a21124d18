import json

import pytest

from counsel.core.caching import size_of
from counsel.testing import Gate, say, until, use


def lifetime(request):
    return request.body["system"][-1]["cache_control"].get("ttl", "5m")


def test_a_first_request_is_small_and_one_key_brings_back_what_was_left_out(alpha):
    alpha.ask("one")
    first = alpha.model.requests[0]
    assert len(json.dumps(first.body, separators=(",", ":"), ensure_ascii=False).encode()) <= 36 * 1024
    assert {"Agent", "Bash", "Edit", "Read", "Skill", "Write"} <= set(first.tools)
    assert not {"Workflow", "ListAgents", "ReportFindings"} & set(first.tools)
    assert all(name in first.text for name in ("SendMessage", "general-purpose", "Explore"))
    assert not any(name in first.text for name in ("keybindings", "statusline", "plugin-authoring"))
    assert lifetime(first) == "1h"

    alpha.configure(extra_tools=["workflow", "ListAgents", "BundledSkills"], cache="5m")
    alpha.reload()
    alpha.ask("two")
    last = alpha.model.requests[-1]
    assert {"Workflow", "ListAgents"} <= set(last.tools)
    assert "keybindings" in last.text
    assert lifetime(last) == "5m"


@pytest.mark.integration
def test_nothing_of_counsels_breaks_the_cached_prefix(team, billed):
    alpha = billed(idle_sleep="0")
    instructions = alpha.dirs.workspace / "CLAUDE.md"
    changes = {
        "sleep": lambda: until(lambda: not alpha.claude_pids),
        "restart": alpha.restart,
        "reload": lambda: (alpha.configure(reactions=False), alpha.reload()),
        "memory": lambda: alpha.call("remember", text="The office is in Oslo."),
        "schedule": lambda: alpha.call("schedule_create", prompt="look", every="1w"),
        "instructions": lambda: instructions.write_text("Use tabs."),
        "a pause": lambda: team.advance(50 * 60),
    }
    alpha.ask("hello")
    for name, change in changes.items():
        before = size_of(alpha.model.cache.bills[-1][1])
        change()
        alpha.ask(f"after {name}")
        assert alpha.model.cache.bills[-2][1]["cache_read_input_tokens"] == before, name

    assert alpha.model.requests[-1].text.count("Use tabs.") == 1
    team.advance(2 * 3600)
    alpha.ask("much later")
    assert "Use tabs." in alpha.model.requests[-1].system


@pytest.mark.integration
def test_an_agent_that_is_seldom_spoken_to_moves_to_the_short_cache(team, billed):
    alpha = billed()
    for _ in range(5):
        alpha.ask("hello")
        team.advance(12 * 3600)
    assert (lifetime(alpha.model.requests[0]), lifetime(alpha.model.requests[-1])) == ("1h", "5m")


@pytest.mark.integration
@pytest.mark.usefixtures("at_noon")
def test_a_workflow_that_is_switched_on_is_stopped_at_the_budget(team):
    alpha = team.add("alpha", extra_tools="Workflow").start()
    script = "export const meta = {name:'w', description:'d'}\nfor (let i=0;i<30;i++) await agent('Part '+i)"
    alpha.model.will(use("Workflow", script=script))
    dear = Gate(say("x").using(100_000))
    alpha.model.default = lambda request: say("ok") if "<channel" in request.text else dear
    alpha.hear("Use a workflow")
    until(lambda: (alpha.control("last_turn") or {}).get("outcome"), "the turn to leave it in the background")
    alpha.configure(budget={"daily_usd": 1})  # only now, or the turn could wait for room behind the gate
    alpha.reload()
    dear.open()
    until(lambda: any("budget" in notice for notice in alpha.notices()))
    until(lambda: not alpha.claude_pids)
    assert 1 <= alpha.status()["spend"]["today_usd"] < 3


@pytest.mark.integration
def test_a_listed_persons_typing_starts_claude_and_calls_no_model(alpha, discord):
    alpha.see_typing(by=discord.add_person("stranger"))
    alpha.see_typing(discord.add_channel("elsewhere"))
    alpha.wait_idle()
    assert alpha.status()["state"] == "asleep"

    alpha.see_typing()
    until(lambda: "Claude is awake" in alpha.log)
    assert alpha.model.count == 0
    assert alpha.ask("hello").text == "echo: hello"
    assert alpha.log.count("Claude is awake") == 1


@pytest.mark.integration
def test_cost_shows_the_cache_the_context_and_the_schedule_that_costs_most(team, billed, discord):
    alpha = billed()
    alpha.call("schedule_create", prompt="look at the disks", every="2h", key="disks")
    for runs in (1, 2):
        team.advance(2 * 3600)
        until(lambda runs=runs: len(alpha.said()) == runs)
        alpha.wait_idle()

    found = json.loads(team.ctl("cost", "--json").stdout)["savings"]["alpha"]
    bills = [usage for _, usage in alpha.model.cache.bills]
    from_cache = sum(usage["cache_read_input_tokens"] for usage in bills)
    assert found["cache_hit_rate"] == pytest.approx(from_cache / sum(map(size_of, bills)))
    assert found["context_tokens"] == size_of(bills[-1])
    for shown in (team.ctl("cost").stdout, discord.command(alpha.channel, "alpha", "cost").text):
        assert "give the schedule `disks` an `if` command" in shown
        assert "% of input" in shown


@pytest.mark.integration
def test_cost_suggests_separate_threads_where_a_long_task_kept_people_waiting(team, discord):
    alpha = team.add("alpha", threads="shared").start()
    alpha.model.will(gate := Gate())
    discord.say(discord.add_thread(alpha.channel, "migration"), "Migrate everything.")
    gate.wait()
    for number in range(3):
        alpha.hear(f"quick question {number}")
    until(lambda: alpha.status()["queue"] == 3)
    team.advance(600)
    gate.open()
    alpha.wait_idle()
    assert "threads: separate" in alpha.control("savings")["lines"][-1]
