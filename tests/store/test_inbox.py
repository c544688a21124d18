import sqlite3

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from counsel.core.askers import OPERATOR
from counsel.core.audiences import TEAM
from counsel.core.errors import ConfigError
from counsel.core.sessions import Session, SessionKind
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State
from counsel.store.turns import TurnLog

keys = st.sampled_from("abcde")
MOVES = {
    "claim": ({State.WAITING}, State.CLAIMED),
    "release": ({State.CLAIMED}, State.WAITING),
    "finish": ({State.WAITING, State.CLAIMED}, State.DONE),
    "fail": ({State.WAITING, State.CLAIMED}, State.FAILED),
    "retry": ({State.FAILED}, State.WAITING),
    "drop": ({State.WAITING, State.FAILED}, State.DROPPED),
}


class InboxStates(RuleBasedStateMachine):
    """Entries are passed as they were when added, as a caller with a stale copy would."""

    def __init__(self):
        super().__init__()
        self.db = Database(":memory:")
        self.inbox, self.turn = (
            Inbox(self.db),
            TurnLog(self.db).begin(
                Session("chat:1", SessionKind.CHAT, "1", "1", TEAM), "1", "person", OPERATOR
            ),
        )
        self.entries, self.expected = {}, {}

    def teardown(self):
        self.db.close()

    @rule(key=keys, source=st.sampled_from(Source))
    def add(self, key, source):
        entry = self.inbox.add(Wake(key, "1", "text", source, conversation="main"), "rule")
        assert (entry is None) == (key in self.entries)
        if entry:
            self.entries[key], self.expected[key] = entry, State.WAITING

    @rule(key=keys, move=st.sampled_from(list(MOVES)), crashes=st.booleans())
    def move(self, key, move, crashes):
        chosen, inbox = [self.entries[key]] if key in self.entries else [], self.inbox
        action = {
            "claim": lambda: inbox.claim(chosen, self.turn),
            "release": lambda: inbox.release(chosen, "why"),
            "finish": lambda: inbox.settle(chosen),
            "fail": lambda: inbox.settle(chosen, State.FAILED),
            "retry": lambda: inbox.retry(chosen),
            "drop": lambda: inbox.drop(chosen, "why"),
        }[move]
        if crashes:
            with pytest.raises(ZeroDivisionError), self.db.transaction():
                len(action()) / 0
        elif action():
            assert self.expected[key] in MOVES[move][0]
            self.expected[key] = MOVES[move][1]
        else:
            assert self.expected.get(key) not in MOVES[move][0]

    @invariant()
    def waiting_entries_come_in_lanes_by_age(self):
        assert {key: self.inbox.get(key).state for key in self.expected} == self.expected
        waiting = [entry for key, entry in self.entries.items() if self.expected[key] is State.WAITING]
        waiting.sort(key=lambda entry: entry.wake.source.cause)
        assert [entry.wake for lane in self.inbox.lanes("main") for entry in lane] == [
            entry.wake for entry in waiting
        ]


TestInboxStates = InboxStates.TestCase
TestInboxStates.settings = settings(max_examples=30, stateful_step_count=30)


def test_a_failed_migration_leaves_no_trace_and_a_newer_database_is_refused(tmp_path):
    db = Database(tmp_path / "state.db")
    (tmp_path / "001_one.sql").write_text("CREATE TABLE one (a);")
    (second := tmp_path / "002_two.sql").write_text("CREATE TABLE two (a); NONSENSE;")
    with pytest.raises(sqlite3.OperationalError):
        db.migrate("feature", tmp_path)
    second.write_text("CREATE TABLE two (a);")
    db.migrate("feature", tmp_path)

    second.unlink()
    with pytest.raises(ConfigError, match="newer Counsel"):
        db.migrate("feature", tmp_path)
    db.close()
