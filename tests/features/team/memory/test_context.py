"""What a hit comes with, how hits are ranked, and when a lesson is asked for. No launcher and no model."""

import json
import shutil
from pathlib import Path

import pytest

from counsel.config.paths import Paths
from counsel.features.team.memory import showing
from counsel.features.team.memory.entries import parse, stamped
from counsel.features.team.memory.outline import headings_of
from counsel.features.team.memory.ranking import ENGLISH, PLAIN, Term, factor_for, reranked, scores_of
from counsel.features.team.memory.reflection import Effort
from counsel.features.team.memory.store import Memory
from counsel.store.database import Database

RUNBOOK = """\
# Databases

## Staging

- Port 5433
- Restored each night

Never run these:

1. DROP
2. TRUNCATE

```sh
# not a heading

pg_dump
```

Production
----------

Port 5432.
"""


def test_each_entry_knows_its_headings_and_a_block_of_code_is_one_entry():
    entries = parse(RUNBOOK + stamped("m0123456789", "alpha", "2026-03-01T09:30Z", "A fact").source)
    found = dict(zip((entry.text for entry in entries), headings_of(entries), strict=True))
    assert found["Port 5433"] == "Databases > Staging"
    assert found["2. TRUNCATE"] == "Databases > Staging > Never run these"
    assert found["```sh\n# not a heading\n\npg_dump\n```"].startswith("Databases > Staging")
    assert found["Port 5432."] == "Databases > Production"
    assert found["A fact"] == ""


def test_a_block_of_code_that_is_left_open_swallows_no_entry_of_an_agent():
    fact = stamped("m0123456789", "alpha", "2026-03-01T09:30Z", "A fact")
    assert [entry.text for entry in parse(f"```\ncode\n{fact.source}- more\n")] == [
        "```\ncode",
        "A fact",
        "more",
    ]


def test_an_entry_is_found_by_its_headings_and_shown_with_its_surroundings(tmp_path):
    (root := tmp_path / "memory").mkdir()
    (root / "runbook.md").write_text(RUNBOOK)
    memory = Memory(root, tmp_path / "index.db", str)
    assert memory.recall("production port")[0].text == "Port 5432."
    shown = showing.entries(memory.recall("staging port", 1))
    assert shown.endswith("(runbook.md > Databases > Staging) Port 5433\n  (after it: Restored each night)")

    (root / "runbook.md").write_text(RUNBOOK.replace("Staging", "Canary"))
    assert memory.recall("canary port")[0].text == "Port 5433" and not memory.recall("staging")


def test_an_upgrade_makes_the_talk_that_is_still_on_record_searchable(tmp_path):
    paths = Paths.under(tmp_path)
    (dirs := paths.agent("alpha")).private.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[3] / "release/0.1.0/state.db", dirs.database)
    db = Database(dirs.database)
    db.migrate("memory", Path(showing.__file__).with_name("migrations"))
    wake = json.loads(db.value("SELECT wake FROM inbox WHERE state = 'done' AND key NOT LIKE '%:%'"))
    answers = db.value("SELECT count(*) FROM said WHERE author = 'you'")
    db.close()
    hits = Memory.of(paths, "alpha", str).conversations.search(wake["text"], 5, scopes=[""])
    assert wake["key"] in {hit.id for hit in hits} and answers


def rank(terms, closeness, entries):
    return list(scores_of(terms, closeness, entries))


def test_a_statement_under_a_label_that_the_query_names_counts_most():
    texts = [
        "Staging: it is on port 5433.",
        "Canary: it is on port 5433.",
        "Canary: is it on port 5433?",
        "OK.",
    ]
    factors = [factor_for(text, "Which port has staging?", ENGLISH) for text in texts]
    assert factors[0] > factors[1] > max(factors[2:])
    assert {factor_for(text, "Welchen Port hat Staging?", PLAIN) for text in texts} == {1}


def test_a_hit_that_the_reranker_cannot_read_keeps_its_rank():
    assert reranked([0.9, 0.8, 0.7, 0.6], [-9.0, None, 8.0, None]) == [2, 1, 0, 3]


def test_the_answer_next_to_a_matching_question_is_ranked_after_it():
    ranked = rank([Term(1, {10: 3.0})], {10: 0.6, 11: 0.1, 50: 0.2}, entries=100)
    assert ranked[:2] == [10, 11] and ranked.index(11) < ranked.index(50)


def test_a_rare_word_beats_a_vague_meaning_and_a_common_word_does_not():
    assert rank([Term(1, {10: 5.0})], {50: 0.4}, entries=100)[0] == 10
    assert rank([Term(60, {10: 0.1}), Term(0, {})], {50: 0.4}, entries=100)[0] == 50


@pytest.mark.parametrize(
    ("effort", "expected"),
    [(Effort(24, 2), False), (Effort(25), True), (Effort(4, 3), True), (Effort(3, 3, True), False)],
)
def test_a_task_is_hard_if_it_was_long_or_got_past_failures(effort, expected):
    assert effort.was_hard is expected
