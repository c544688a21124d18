"""Promise 3: an answer, or one plain notice of why not."""

import os
import signal
from pathlib import Path

import claude_agent_sdk as sdk
import pytest

from counsel.claude.transport import ShellTransport
from counsel.core.faults import Kind, classify
from counsel.testing import Gate, echo, fail, hang, say, until, use


def mend(team, alpha):
    alpha.model.default, team.model.is_down = echo, False
    team.advance(600)


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (fail(401, "authentication_error", "invalid x-api-key"), "counselctl set-key"),
        (fail(400, "invalid_request_error", "Your credit balance is too low"), "out of credit"),
        (fail(402, "billing_error"), "out of credit"),
        (fail(400, "invalid_request_error", "This organization has been disabled."), "counselctl set-key"),
        (fail(429, "rate_limit_error", headers={"retry-after": "30"}), "rate or usage limit"),
        (fail(529, "overloaded_error"), "overloaded"),
        (None, "cannot reach Anthropic"),
    ],
    ids=["bad key", "low credit", "billing", "closed account", "rate limit", "overload", "dead endpoint"],
)
def test_an_outage_gets_one_notice_and_its_messages_are_answered_afterwards(team, alpha, step, advice):
    alpha.model.default, team.model.is_down = step, step is None
    alpha.hear("first")
    team.discord.wait_for(advice)
    alpha.hear("second")
    until(lambda: alpha.status()["queue"] == 2)
    assert not alpha.status()["healthy"]
    mend(team, alpha)

    team.discord.wait_for("echo: second")
    alpha.wait_idle()
    assert (alpha.said(), len(alpha.notices())) == (["echo: first", "echo: second"], 1)
    assert alpha.status()["healthy"]


def test_a_fault_of_the_api_is_blamed_on_neither_the_message_nor_the_network():
    assert classify("unknown", 408) is classify("unknown", 409) is Kind.OVERLOADED
    assert classify("overloaded", None) is Kind.OVERLOADED
    assert classify("server_error", None, "API Error: Server error mid-response.") is Kind.OVERLOADED
    assert classify("server_error", None, "API Error: Connection lost mid-response.") is Kind.UNREACHABLE


def test_a_usage_limit_is_waited_out_without_calls_even_across_a_restart(team, alpha):
    reset = int(team.now) + 3600
    limited = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(reset),
    }
    alpha.model.will(fail(429, "rate_limit_error", headers={"retry-after": "3600", **limited}))
    alpha.hear("0")
    assert "<t:" in team.discord.wait_for("usage limit").text
    for number in range(1, 5):
        alpha.hear(str(number))
    alpha.restart()
    team.advance(3000)
    alpha.wait_idle()
    assert alpha.model.count == 1

    team.advance(700)
    team.discord.wait_for("echo: 4")
    assert (alpha.said(), len(alpha.notices())) == ([f"echo: {number}" for number in range(5)], 1)


def test_a_hung_stream_gets_a_notice_and_another_try(team):
    alpha = team.add("alpha").start()
    alpha.ask("warm")
    alpha.configure(stall_timeout="1s")
    alpha.reload()
    alpha.model.will(hang())
    alpha.hear("hello")
    team.discord.wait_for("stopped responding")
    alpha.configure(stall_timeout="10m")
    team.advance(600)

    team.discord.wait_for("echo: hello")
    assert alpha.ask("next").text == "echo: next"
    assert len(alpha.notices()) == 1


def test_a_killed_claude_comes_back_with_its_history(alpha, discord):
    alpha.ask("earlier")
    alpha.model.will(gate := Gate())
    alpha.hear("now")
    gate.wait()
    os.kill(alpha.claude_pids[0], signal.SIGKILL)

    discord.wait_for("echo: now")
    assert ">earlier<" in alpha.model.requests[-1].text
    [notice] = alpha.notices()
    assert "lack of memory" in notice


def test_a_message_that_kills_its_turn_three_times_is_set_aside(team, alpha, discord):
    def poisoned(request):
        is_poison = any(item["text"] == "poison" for item in request.envelopes[-1:])
        insists = any("outcome is unknown" in result for result in request.results)
        return use("Bash", command="kill -9 $PPID") if is_poison or insists else say("fine")

    alpha.model.default = poisoned
    poison = alpha.hear("poison")
    assert f"--retry {poison.id}" in discord.wait_for("set it aside").text
    assert alpha.ask("healthy").text == "fine"
    until(lambda: discord.fresh(poison).reactions == ["❌"])
    assert "failed" in team.ctl("queue", "alpha").stdout

    alpha.model.default = say("cured")
    assert team.ctl("queue", "alpha", "--retry", poison.id).returncode == 0
    discord.wait_for("cured")
    until(lambda: discord.fresh(poison).reactions == ["✅"])


def test_a_torn_transcript_resumes_and_a_missing_one_starts_afresh_with_a_notice(alpha):
    alpha.ask("one")
    alpha.stop()
    [transcript] = alpha.dirs.home.glob(".claude/projects/*/*.jsonl")
    transcript.write_bytes(transcript.read_bytes() + b'{"type":"user","mess')
    alpha.start().ask("two")
    assert ">one<" in alpha.model.requests[-1].text

    alpha.stop()
    transcript.unlink()
    assert alpha.start().ask("three").text == "echo: three"
    [notice] = alpha.notices()
    assert "history is gone" in notice


def test_a_history_that_is_too_long_even_to_compact_is_left_behind(alpha, discord):
    alpha.ask("the enormous past")
    too_long = fail(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum")
    alpha.model.summary = too_long
    alpha.model.default = lambda request: too_long if "enormous" in request.text else echo
    alpha.hear("hello")

    discord.wait_for("echo: hello")
    [notice] = [notice for notice in alpha.notices() if "Condensing" not in notice]
    assert "too long" in notice


def test_a_claude_that_does_not_start_gets_a_notice(team, discord):
    alpha = team.add("alpha", claude_path="/bin/false").start()
    alpha.hear("hello")
    discord.wait_for("does not start")
    del alpha.keys["claude_path"]
    alpha.configure()
    alpha.reload()
    discord.wait_for("echo: hello")


@pytest.mark.parametrize(
    "line",
    [
        '{"type": "system", "subtype": "init"}',
        '{"type": "system", "subtype": "background_tasks_changed", "tasks": [7]}',
        '{"type": "stream_event", "uuid": "u", "session_id": "s", "event": {"type": "message_start"}}',
        '{"type": "assistant"}',
        '{"type": "cut off',
    ],
    ids=["no session", "odd tasks", "no message", "refused by the SDK", "not JSON"],
)
def test_output_that_cannot_be_read_ends_claude_and_the_message_is_still_answered(team, discord, line):
    alpha = team.add("alpha")
    workspace = alpha.dirs.workspace
    workspace.mkdir(parents=True, exist_ok=True)
    (workspace / "line").write_text(line + "\n")
    bundled, wrapper = Path(sdk.__file__).with_name("_bundled") / "claude", workspace / "claude"
    wrapper.write_text(
        f'#!/bin/sh\n{bundled} "$@" | while IFS= read -r said; do\n'
        """case $said in *'"subtype":"init"'*) test -e line && mv line used && cat used;; esac\n"""
        """printf '%s\\n' "$said"; done\n"""
    )
    wrapper.chmod(0o755)
    alpha.configure(claude_path=str(wrapper))
    alpha.start().hear("hello")
    discord.wait_for("echo: hello")
    assert "could not be read" in alpha.log


async def test_an_answer_to_a_claude_that_has_ended_is_dropped_but_a_message_fails():
    ended = ShellTransport(None, print, print)
    await ended.write('{"type": "control_response"}')
    with pytest.raises(sdk.CLIConnectionError):
        await ended.write('{"type": "user"}')
