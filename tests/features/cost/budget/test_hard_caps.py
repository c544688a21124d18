"""Whoever makes a request, it is booked from its response and refused past a cap."""

import json
from contextlib import closing

import pytest

from counsel.core.prices import estimate
from counsel.ctl.setup.choices import ALIASES
from counsel.testing import Gate, say, until, use
from tests.proxy.servers import Site

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("at_noon")]

MODEL = "claude-sonnet-4-6"
ONE_REQUEST = estimate(MODEL, {"input_tokens": 100_000, "output_tokens": 100})
WORKFLOW = "export const meta = {name:'w', description:'d'}\n%s\nreturn 'ok'"
ONE_BY_ONE = "for (let i = 0; i < 30; i++) await agent('Part ' + i)"
ALL_AT_ONCE = "await Promise.all([...Array(30).keys()].map(i => agent('Part ' + i)))"


def one_request():
    body = json.dumps({"model": MODEL, "max_tokens": 100, "messages": [], "tools": [{"name": "any"}]})
    return f"curl -s -H \"x-api-key: $ANTHROPIC_API_KEY\" $ANTHROPIC_BASE_URL/v1/messages --json '{body}'"


def curl(times):
    return use("Bash", command=f"for i in $(seq {times}); do {one_request()}; done > answers")


def spent(agent):
    return agent.status()["spend"]["today_usd"]


@pytest.mark.parametrize(
    "work",
    [
        use("Workflow", script=WORKFLOW % ONE_BY_ONE),
        use("Workflow", script=WORKFLOW % ALL_AT_ONCE),
        sum(
            (use("Agent", description="Dig", prompt=f"Part {i}") for i in range(29)),
            use("Agent", description="Dig", prompt="Part"),
        ),
    ],
    ids=["a workflow", "a parallel workflow", "30 subagents"],
)
def test_thirty_agents_stay_within_one_request_of_the_cap(team, discord, work):
    budget = {"daily_usd": 1, "turn_usd": "off"}
    alpha = team.add("alpha", model=MODEL, budget=budget, extra_tools=["Workflow"])
    alpha.configure(idle_sleep="1s")  # a workflow that was refused to its end leaves nothing to stop
    alpha.start()
    dear = []

    def model(request):
        if "<channel source" in request.text:
            return say("ok")
        dear.append(request)
        return (say("found") if request.results else use("Bash", command="true")).using(100_000)

    alpha.model.will(work)
    alpha.model.default = model
    alpha.hear("Use many agents")
    until(lambda: spent(alpha) >= 1 and not alpha.claude_pids)
    assert len(dear) == 4 and 4 * ONE_REQUEST <= spent(alpha) < 1 + ONE_REQUEST
    until(lambda: any("used up" in notice for notice in alpha.notices()))


def pass_the_cap_in_the_background(team):
    """While the turn's last request waits at the gate. A second request follows the file `again`."""
    alpha = team.add("alpha", model=MODEL, budget={"daily_usd": 5}).start()
    steps = [
        f"until test -e {cue}; do sleep 0.05; done; {one_request()} > {cue}.out" for cue in ("once", "again")
    ]
    work = use("Bash", command="; ".join([*steps, "sleep 600"]), run_in_background=True)
    alpha.model.will(work, gate := Gate(say("It runs.")), say("dear").using(2_000_000))
    alpha.hear("Work in the background")
    gate.wait()
    (alpha.dirs.workspace / "once").touch()
    until(lambda: spent(alpha) > 5)
    return alpha, gate


def test_background_work_that_is_refused_during_its_turn_is_stopped_when_that_ends(team, discord):
    alpha, gate = pass_the_cap_in_the_background(team)
    (alpha.dirs.workspace / "again").touch()
    until(lambda: any("used up" in file.read_text() for file in alpha.dirs.workspace.glob("again.out")))
    gate.open()
    discord.wait_for("It runs.")
    discord.wait_for("I stopped my work in the background")
    until(lambda: not alpha.claude_pids)


def test_background_work_outlives_a_cap_until_it_makes_another_request(team, discord):
    alpha, gate = pass_the_cap_in_the_background(team)
    gate.open()
    until(lambda: (alpha.control("last_turn") or {}).get("outcome"), "the end of the turn")
    assert alpha.status()["state"] != "asleep"
    (alpha.dirs.workspace / "again").touch()
    discord.wait_for("I stopped my work in the background")
    until(lambda: not alpha.claude_pids)


def test_curl_in_the_shell_is_booked_by_kind_and_refused_past_the_cap(team, discord):
    alpha = team.add("alpha", model=MODEL, budget={"daily_usd": 1}).start()
    alpha.model.will(curl(6).using(0, 0))
    alpha.model.default = say("dear").using(100_000)
    alpha.hear("Use curl")
    discord.wait_for("used up my daily budget")
    answers = (alpha.dirs.workspace / "answers").read_text()
    assert (answers.count("dear"), answers.count("daily budget is used up")) == (4, 2)
    tokens = {(row["model"], row["cause"], row["kind"]): row["tokens"] for row in alpha.control("usage")}
    assert tokens == {(MODEL, "person", "input"): 400_000, (MODEL, "person", "output"): 400}
    assert spent(alpha) == pytest.approx(4 * ONE_REQUEST)


def test_an_advisor_and_a_compaction_at_the_api_are_booked_beside_the_answer(team):
    own = {"input_tokens": 1000, "output_tokens": 1}
    steps = [
        {"type": "compaction", "input_tokens": 20_000},
        {"type": "message", **own},
        {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 300_000},
    ]
    events = [
        {"type": "message_start", "message": {"id": "msg_1", "model": MODEL, "content": [], "usage": own}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": own | {"iterations": steps}},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
    api = Site(answer=lambda handler, _: handler.send(200, stream, Content_Type="text/event-stream"))
    with closing(api):
        alpha = team.add("alpha", model=MODEL, budget={"daily_usd": 1}, env={"ANTHROPIC_BASE_URL": api.url})
        alpha.start().hear("Ask the advisor")
        until(lambda: spent(alpha) > 1)
    inputs = {row["model"]: row["usd"] for row in alpha.control("usage") if row["kind"] == "input"}
    assert inputs == {MODEL: 0.063, "claude-opus-5": 1.5}


def test_a_pause_holds_a_running_turn_at_its_next_request(alpha, discord):
    alpha.model.will(gate := Gate(use("Bash", command="true")), say("finished"))
    alpha.hear("work")
    gate.wait()
    discord.command(alpha.channel, "alpha", "pause").acknowledged()
    gate.open()
    discord.wait_for("I was paused")
    alpha.wait_idle()
    assert (alpha.model.count, len(alpha.notices())) == (1, 1)
    alpha.control("unpause")
    discord.wait_for("finished")


def test_an_unknown_model_gets_one_notice_and_costs_what_prices_says(team):
    alpha = team.add("alpha", model="my-local-model").start()
    alpha.ask("one")
    [notice], before = alpha.notices(), spent(alpha)
    assert "`my-local-model`" in notice and "`prices`" in notice and before > 0
    team.configure(prices={"my-local-model": {"input": 0, "output": 0}})
    alpha.reload()
    alpha.ask("two")
    assert spent(alpha) == before


def test_add_agent_shows_the_price_of_the_model_that_each_alias_stands_for(team):
    alpha = team.add("alpha").start()
    for alias, (model, _) in ALIASES.items():
        alpha.configure(model=alias)
        alpha.reload()
        alpha.ask("hi")
        assert alpha.model.requests[-1].body["model"] == model


def test_on_a_cloud_the_spend_is_estimated_from_what_claude_code_reports(team):
    env = {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_BASE_URL": team.model.url("alpha")}
    alpha = team.add(
        "alpha",
        model=MODEL,
        env=env,
        secret_env={"ANTHROPIC_FOUNDRY_AUTH_TOKEN": "foundry"},
        network={"mode": "open"},
    )
    alpha.set_secret("foundry", "of-foundry")
    alpha.start().model.default = say("ok").using(100_000)
    alpha.ask("one")
    alpha.restart().ask("two")
    assert spent(alpha) == pytest.approx(2 * ONE_REQUEST)
    alpha.model.summary = say("<summary>Short.</summary>").using(100_000)
    team.discord.command(alpha.channel, "alpha", "compact").acknowledged()
    team.discord.wait_for("Compacted")
    assert spent(alpha) == pytest.approx(3 * ONE_REQUEST)
