import pytest

from counsel.features.sandbox.effects.repeats import Call, Repeats
from counsel.testing import Gate, say, until, use

PAY = use("Bash", command="echo paid >> ledger; echo receipt-17")


def crash_after(alpha, *steps):
    alpha.model.will(*steps, gate := Gate())
    alpha.hear("Pay")
    gate.wait()
    alpha.kill()


def try_again(alpha, *steps):
    """The results of its calls."""
    first = len(alpha.model.requests)
    alpha.model.will(*steps, say("Finished."))
    alpha.start()
    alpha.team.discord.wait_for("Finished.")
    return [result for request in alpha.model.requests[first + 1 :] for result in request.results]


def payments(alpha):
    return (alpha.dirs.workspace / "ledger").read_text().count("paid")


def test_a_finished_call_gives_its_earlier_result(alpha):
    schedule = use("schedule_create", prompt="Post the stand-up", cron="0 9 * * *")
    crash_after(alpha, PAY, schedule)
    paid, scheduled = try_again(alpha, PAY, schedule)
    assert "Not run again" in paid and "receipt-17" in paid and "Not run again" in scheduled
    assert payments(alpha) == 1
    assert alpha.call("schedule_list").count("Post the stand-up") == 1


def test_the_model_may_insist(alpha):
    crash_after(alpha, PAY)
    assert try_again(alpha, PAY, PAY)[1] == "receipt-17"
    assert payments(alpha) == 2


def test_a_call_that_was_cut_off_has_an_unknown_outcome(alpha):
    slow = use("Bash", command="echo paid >> ledger; sleep 100")
    alpha.model.will(slow)
    alpha.hear("Pay")
    until((alpha.dirs.workspace / "ledger").exists)
    alpha.kill()
    assert "outcome is unknown" in try_again(alpha, slow)[0]
    assert payments(alpha) == 1


def test_a_background_command_has_an_unknown_outcome(alpha):
    server = use("Bash", command="sleep 100", run_in_background=True)
    crash_after(alpha, server)
    assert "outcome is unknown" in try_again(alpha, server)[0]


def test_a_call_that_never_got_its_approval_is_no_repeat(team):
    alpha = team.add("alpha", permissions={"ask": ["Bash"]}, approval_wait="0s").start()
    crash_after(alpha, PAY)
    alpha.configure(permissions={})
    assert try_again(alpha, PAY) == ["receipt-17"]


def test_a_later_turn_may_make_the_same_call(alpha):
    for _ in range(2):
        alpha.model.will(PAY, say("Paid it."))
        alpha.ask("Pay")
    assert payments(alpha) == 2


@pytest.mark.parametrize(
    ("earlier", "now", "runs"),
    [("ab", "abc", "c"), ("a", "aa", "a"), ("aa", "aaa", "a"), ("aba", "aa", "a"), ("aba", "aba", "")],
)
def test_which_calls_run(earlier, now, runs):
    calls, repeats = [Call(number, name, "") for number, name in enumerate(earlier)], Repeats()
    assert "".join(name for name in now if not repeats.match(name, calls)) == runs
