import pytest

from counsel.store.database import Database
from counsel.testing import fail, say, until, use

pytestmark = pytest.mark.integration

ALMOST_AN_HOUR = 58 * 60


@pytest.fixture
def large(billed, discord):
    """An agent that has just answered, with a context of over 40,000 tokens."""
    alpha = billed(idle_sleep="0", cache="1h", progress_after="0")
    alpha.ask("Talk from an earlier session.")
    discord.command(alpha.channel, "alpha", "new").acknowledged()
    alpha.model.will(use("Bash", command="true " + "x" * 100_000), say("It is a kestrel."))
    alpha.ask("Which bird is this?")
    until(lambda: not alpha.claude_pids)
    return alpha


def is_planned(agent):
    database = Database(agent.dirs.database)
    try:
        return database.value("SELECT 1 FROM timers WHERE kind = 'idle-compaction'")
    finally:
        database.close()


def compactions(agent):
    until(lambda: not is_planned(agent))
    agent.wait_idle()
    return sum(request.is_compaction for request in agent.model.requests)


def test_a_quiet_session_is_compacted_once_in_silence_and_keeps_what_matters(team, large):
    large.call("remember", text="The office is in Oslo.")
    posts = large.posts()
    team.advance(ALMOST_AN_HOUR)
    assert compactions(large) == 1
    assert large.model.cache.bills[-1][1]["cache_read_input_tokens"] > 8_000  # the prompt and the tools
    assert "keep all open work" in large.model.requests[-1].new_text
    assert "idle compaction" in team.ctl("cost").stdout

    calls = large.model.count
    team.advance(3 * 86400)
    assert (compactions(large), large.model.count, large.posts()) == (1, calls, posts)

    large.ask("And its wingspan?")
    text = large.model.requests[-1].text
    assert all(kept in text for kept in ("Which bird is this?", "It is a kestrel.", "Oslo"))
    assert "xxxx" not in text and "earlier session" not in text
    assert any("x" * 1000 in path.read_text() for path in large.dirs.home.rglob("*.jsonl"))


@pytest.mark.parametrize("obstacle", ["off", "pause", "budget", "new persona", "new effort", "lapsed"])
def test_it_is_left_out_when_it_may_not_run_or_would_not_be_cheap(team, large, discord, obstacle):
    assert is_planned(large)
    if obstacle == "pause":
        discord.command(large.channel, "alpha", "pause").acknowledged()
    keys = {"off": {"idle_compact": "off"}, "budget": {"budget": {"monthly_usd": 0.01}}}
    keys |= {"new persona": {"persona": "engineer"}, "new effort": {"effort": "max"}}
    large.configure(**keys.get(obstacle, {}))
    large.reload()
    team.advance(2 * ALMOST_AN_HOUR if obstacle == "lapsed" else ALMOST_AN_HOUR)
    assert (compactions(large), large.status()["queue"]) == (0, 0)


def test_one_that_fails_is_not_tried_again(team, large):
    large.model.summary = fail(400, "invalid_request_error")
    posts = large.posts()
    team.advance(ALMOST_AN_HOUR)
    tries = compactions(large)
    assert large.posts() == posts
    team.advance(600)
    assert large.ask("Still there?").text == "echo: Still there?"
    assert sum(request.is_compaction for request in large.model.requests) == tries > 0
