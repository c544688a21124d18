from counsel.testing import Gate, echo, fail, say, until, use

WORD = "quincemedlar"


def files_with_the_word(alpha):
    files = (path for path in alpha.dirs.private.rglob("*") if path.is_file())
    return [path.name for path in files if WORD.encode() in path.read_bytes()]


def test_an_answered_message_leaves_every_file_of_the_launcher(team, alpha):
    alpha.model.default = say("Noted.")
    slip = alpha.hear(f"my password is {WORD}")
    team.discord.wait_for("Noted.")
    alpha.ask("that was a slip", reply_to=slip.id)
    alpha.call("recall", query="password")
    assert len(files_with_the_word(alpha)) > 1
    team.discord.delete(slip)
    alpha.wait_idle()
    team.advance(61)
    until(lambda: not files_with_the_word(alpha))


def test_an_order_that_is_withdrawn_in_an_outage_leaves_the_session(team, alpha):
    alpha.ask("hi")
    alpha.model.default = fail(400, "invalid_request_error", "Your credit balance is too low")
    order = alpha.hear(f"Drop the table {WORD}")
    until(lambda: alpha.notices() and alpha.status()["state"] == "held")
    team.discord.delete(order)
    until(lambda: not alpha.status()["queue"])
    alpha.model.default = echo
    alpha.hear("What time is it?")
    alpha.reload()
    team.discord.wait_for("echo: What time")
    history = alpha.model.requests[-1].text
    assert WORD not in history and "echo: hi" in str(alpha.model.requests[-1].body)


def test_a_deletion_ends_the_turn_that_works_on_it(team, alpha):
    alpha.ask("hi")
    alpha.model.will(use("Bash", command="true"), gate := Gate())
    order = alpha.hear(f"Drop the table {WORD}")
    gate.wait()
    team.discord.delete(order)
    team.discord.wait_for("was deleted, so I have stopped")
    alpha.ask("next")
    history = alpha.model.requests[-1].text
    assert WORD not in history and "1 tool calls" in history
