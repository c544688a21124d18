"""The entries that bear on a message come unasked, and `remember` shows what a new entry may contradict."""

from counsel.features.team.memory.entries import stamp_time, stamped
from counsel.testing import say, until, use


def fill(team, *facts):
    """They are older than the 150 entries that follow, so no session starts with them."""
    texts = [*facts, *(f"Customer {number} prefers the invoices by e-mail, please." for number in range(150))]
    lines = (stamped(f"m{n:010x}", "beta", stamp_time(1.7e9 + 60 * n), t).source for n, t in enumerate(texts))
    team.paths.memory.mkdir(parents=True, exist_ok=True)
    (team.paths.memory / "SHARED_MEMORY.md").write_text("".join(lines))


def test_an_old_rule_comes_once_with_the_message_that_it_bears_on_and_within_its_audience(team, discord):
    fill(team, "Never deploy on Fridays.", "Der Drucker steht im Keller.", *["Backups. " * 400] * 2)
    alpha = team.add("alpha").start()
    dm = discord.dm("alpha", discord.owner)

    def hints(chat_id, text, *lines):
        before = alpha.model.count
        alpha.model.will(*lines, say("Done."))
        discord.say(chat_id, text)
        until(lambda: not alpha.model.lines)
        alpha.wait_idle()
        return alpha.model.requests[before].new_text.partition("may bear on")[2].partition("</counsel")[0]

    assert not hints(alpha.channel, "Is it in the other one, please?")
    assert "Never deploy on Fridays." in hints(alpha.channel, "Deploy now")
    assert not hints(alpha.channel, "I said deploy")
    assert "Keller" in hints(alpha.channel, "Wo ist der Drucker?")
    assert 0 < len(hints(alpha.channel, "And the backups?")) < 1000
    assert len({request.system for request in alpha.model.requests}) == 1

    hints(dm, "Note this", use("remember", text="The biopsy is on Monday."))
    alpha.call("pending_tasks", add="Order the biopsy kits")
    (private,) = alpha.dirs.private_memories.iterdir()
    (private / "health.md").write_text("The biopsy is at St Luke's.")
    assert not hints(alpha.channel, "When is the biopsy?")
    in_private = hints(dm, "When is the biopsy, and may I deploy?")
    assert "St Luke" in in_private and "Fridays" in in_private and "kits" not in in_private

    result = alpha.call("remember", text="Deploying on a Friday is fine.", scope="shared")
    assert "m0000000000] (SHARED_MEMORY.md) Never deploy on Fridays." in result and "is fine" not in result
    assert "closest" not in alpha.call("remember", text="Otters hold hands.", scope="shared")
