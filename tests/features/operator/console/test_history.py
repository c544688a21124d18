"""The history of turns, as the dashboard reads it."""

from contextlib import closing

from counsel.store.database import Database
from counsel.testing import say, until, use

ADD_TURN = (
    "INSERT INTO turns (id, conversation, chat_id, cause, started_at, ended_at, outcome, audience)"
    " VALUES (?, 'main', 'shell:1', 'person', 0, 1, 'done', 'team')"
)
SECRET = "0b1f3c52-7a44-4e0e-9d55-3f6a2b8c9d10"


def lines(turn):
    return [(line["kind"], line["text"]) for line in turn["lines"]]


def test_a_turn_outlives_a_restart_and_a_secret_that_is_set_later_is_masked_too(alpha):
    alpha.model.will(use("Bash", command="echo found"), say(f"It is {SECRET}"))
    alpha.ask("look it up")
    alpha.set_secret("deploy", SECRET)
    (turn,) = alpha.restart().control("turns", query="LOOK")["turns"]
    assert lines(turn) == [
        ("message", "look it up"),
        ("tool", '{"command": "echo found"}'),
        ("result", "found"),
        ("text", "It is [secret]"),
        ("reply", "It is [secret]"),
    ]
    assert (turn["outcome"], turn["chat"], turn["cost_usd"] > 0) == ("done", "#alpha", True)


def test_pages_and_searches_reach_every_turn_once_and_pruning_takes_the_lines_along(alpha):
    def all_pages(query):
        page = {"older": None, "turns": []}
        while not page["turns"] or page["older"]:
            page = alpha.control("turns", before=page["older"], query=query)
            yield from (turn["id"] for turn in page["turns"])

    add_line = "INSERT INTO turn_lines (turn_id, at, kind, name, text) VALUES (?, 0, 'text', '', ?)"
    with closing(Database(alpha.dirs.database)) as db:
        for number in range(1, 81):
            db.execute(ADD_TURN, number)
            db.execute(add_line, number, "odd" if number % 2 else "even")
        for _ in range(250):
            db.execute(add_line, 80, "more")
        assert list(all_pages("")) == list(range(80, 0, -1))
        assert list(all_pages("odd")) == list(range(79, 0, -2))
        first = alpha.control("turn", turn_id=80)
        rest = alpha.control("turn", turn_id=80, after=first["later"])
        assert (len(first["lines"]), len(rest["lines"]), rest["later"]) == (200, 51, None)
        assert alpha.control("turns")["turns"][0]["left_out"] == 238
        db.execute("DELETE FROM turns")
        assert db.value("SELECT count(*) FROM turn_search WHERE turn_search MATCH 'odd'") == 0


def test_lines_from_before_the_upgrade_are_found_like_new_ones_and_leave_the_index_with_their_turn(alpha):
    alpha.stop()
    with closing(Database(alpha.dirs.database)) as db:
        db.execute(ADD_TURN, 1)
        add_line = (
            "INSERT INTO turn_lines (turn_id, at, kind, name, text) VALUES (1, 0, ?, '', ?) RETURNING id"
        )
        db.value(add_line, "message", "明日の東京の天気")
        db.put("lines_without_words", db.value(add_line, "tool", '{"command": "cd app\\npytest"}'))
        alpha.start()
        until(lambda: alpha.control("turns", query="東京 pytest")["turns"])
        db.execute("DELETE FROM turns")
        assert not db.all("SELECT rowid FROM turn_search WHERE turn_search MATCH '東 OR pytest OR npytest'")
