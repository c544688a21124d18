from counsel.testing import say


def test_failed_compactions_wait_and_the_owners_hear(team):
    alpha = team.add("alpha", context_limit=100_000, idle_compact="off").start()
    alpha.model.summary = say("").using(120_000, 1)
    alpha.model.default = say("Answered.").using(120_000)

    def tries():
        return sum(request.is_compaction for request in alpha.model.requests)

    for _ in range(4):
        alpha.ask("A question")
    before = tries()
    alpha.ask("Another")
    assert 0 < before == tries()
    assert len([text for text in alpha.notices() if "keeps failing" in text]) == 1
    team.advance(601)
    alpha.ask("And another")
    assert tries() > before
