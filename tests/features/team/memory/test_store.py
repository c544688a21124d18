"""Memory with real git and SQLite, and no launcher."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys

import pytest

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.redaction import Redactor
from counsel.features.team.memory import archive
from counsel.features.team.memory.entries import stamped
from counsel.features.team.memory.store import Author, Memory
from counsel.testing import until

ALPHA, BETA, ADA = Author("alpha"), Author("beta"), Author("operator:ada")


@pytest.fixture
def memory(tmp_path):
    (tmp_path / "memory").mkdir()
    return Memory(tmp_path / "memory", tmp_path / "index.db", Redactor(["hunter2-secret"]).mask)


@pytest.fixture
def shared(memory):
    return memory.root / "SHARED_MEMORY.md"


def found(memory, query):
    return [hit.text for hit in memory.recall(query)]


def latest(memory):
    return memory.repository.log(1)[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda memory, id_: memory.pin(ADA, id_),
        lambda memory, id_: memory.correct(ALPHA, id_, "Drop at will."),
    ],
    ids=["pin", "correct"],
)
def test_undo_leaves_a_persons_page_as_they_wrote_it(memory, change):
    page = "# Staging\n\n- Never drop a table.\n- Port 5433.\n"
    (memory.root / "runbook.md").write_text(page)
    change(memory, memory.recall("drop")[0].id)
    memory.undo(ADA, latest(memory).id)
    assert (memory.root / "runbook.md").read_text() == page
    assert memory.entries("PINNED.md") == []


def test_a_line_that_stands_on_two_pages_is_changed_on_neither(memory):
    for name in ("staging", "production"):
        (memory.root / f"{name}.md").write_text(f"# {name}\n\n- Backups are off.\n")
    with pytest.raises(CounselError, match=r"production\.md and staging\.md"):
        memory.correct(ALPHA, memory.recall("production backups")[0].id, "Backups are on.")
    assert found(memory, "backups") == ["Backups are off."] * 2


def test_recall_finds_accents_word_forms_and_short_cjk_terms_and_ranks_them(memory, shared):
    facts = [
        "Zoë's café in Łódź",
        "明日は東京で会議",
        "서울에서 만나요",
        "We deploy on Friday",
        "Deployed it 🚀",
    ]
    shared.write_text("".join(f"- {fact}\n" for fact in facts))
    for query, index in {
        "cafe": 0,
        "ZOE\u0308": 0,
        "lodz": 0,
        "東京": 1,
        "議": 1,
        "서울": 2,
        "🚀": 4,
    }.items():
        assert found(memory, query) == [facts[index]], query
    assert found(memory, "when do we deploy?") == facts[3:]
    assert found(memory, "京都") == []
    for query in [
        '"',
        "a AND (",
        "text:x*",
        "NEAR(",
        "-^",
        "\0",
        "\ud800",
        "'; DROP TABLE entries",
        "x " * 10**5,
    ]:
        assert found(memory, f"{query}%") == []


def test_rare_words_are_found_among_thousands_of_common_ones(memory, shared):
    shared.write_text("- the oldest zebra\n" + "".join(f"- the server {n}\n" for n in range(5000)))
    assert found(memory, "the zebra server")[0] == "the oldest zebra"
    assert len(found(memory, "the server")) == 10


def test_a_persons_edit_is_kept_masked_committed_and_indexed(memory, shared):
    memory.remember(ALPHA, "Old fact", "shared")
    edited = b"\xef\xbb\xbf# Hosts\r\n\r\n" + shared.read_bytes() + b"caf\xe9 login is hunter2-secret"
    shared.write_bytes(edited)
    (memory.root / ".SHARED_MEMORY.md.swp").write_text("an editor's")
    (memory.root / "elsewhere.md").symlink_to(__file__)
    [hit] = memory.recall("login")
    assert (hit.text, hit.author) == ("caf\\xe9 login is [secret]", "operator")
    assert latest(memory).author == "operator" and found(memory, "SQLite") == []
    patch = memory.repository.patch(latest(memory))
    assert "hunter2" not in patch and ".swp" not in patch

    memory.remember(BETA, "New fact", "shared")
    assert [entry.author for entry in memory.entries(shared.name)] == [
        "operator",
        "alpha",
        "operator",
        "beta",
    ]


def test_an_edit_keeps_what_agents_did_meanwhile(memory, shared):
    first, _ = memory.remember(ALPHA, "one", "shared"), memory.remember(ALPHA, "two", "shared")
    original = shared.read_text()
    memory.remember(BETA, "three", "shared")
    memory.forget(BETA, first.id)
    memory.save_edit(ADA, shared.name, original, "# Title\n" + original.replace("two", "TWO"))
    assert [entry.text for entry in memory.entries(shared.name)] == ["# Title", "TWO", "three"]


def test_any_change_can_be_undone_and_later_ones_stay(memory, shared):
    def texts():
        return [entry.text for entry in memory.entries(shared.name)]

    wrong, added = memory.remember(ALPHA, "wrong", "shared"), latest(memory)
    kept = memory.remember(BETA, "kept", "shared")
    memory.correct(BETA, wrong.id, "still wrong")
    corrected = latest(memory)
    memory.forget(ALPHA, kept.id)
    forgot = latest(memory)
    memory.remember(BETA, "last", "shared")
    memory.undo(ADA, forgot.id)
    memory.undo(ADA, corrected.id)
    assert texts() == ["wrong", "kept", "last"]
    memory.undo(ADA, added.id)
    assert texts() == ["kept", "last"]
    memory.undo(ADA, latest(memory).id)
    assert texts() == ["wrong", "kept", "last"]
    with pytest.raises(CounselError, match="No change has the id"):
        memory.undo(ADA, "--all")


def test_bad_entries_are_refused_and_a_repeated_fact_is_stored_once(memory):
    for text, problem in ((" \n", "empty"), ("x" * 4001, "at most 4000")):
        with pytest.raises(CounselError, match=problem):
            memory.remember(ALPHA, text, "shared")
    lesson = memory.remember(ALPHA, "Test first", "self")
    assert memory.remember(ALPHA, "Test first", "self").id == lesson.id
    with pytest.raises(CounselError, match="alpha's own"):
        memory.forget(BETA, lesson.id, only_of="beta")


def test_old_notes_go_to_the_journal_and_are_still_found_whole(memory, monkeypatch):
    monkeypatch.setattr(clock, "source", lambda: 1_772_400_000)  # 2026-03-01
    notes = [memory.remember(ALPHA, f"step{n} " + "detail " * 50 + f"end{n}", "note") for n in range(5)]
    monkeypatch.setattr(clock, "source", lambda: 1_775_000_000)
    memory.remember(ALPHA, "the latest", "note")
    monkeypatch.setattr(clock, "source", lambda: 1_790_000_000)
    memory.tidy("alpha", journal_after=7 * 86400)

    journal = memory.root / "journals/alpha/2026-03.md"
    assert "## 2026-03-01" in journal.read_text() and "step4" in journal.read_text()
    assert "end4" not in journal.read_text()
    assert os.listdir(memory.root / "session_notes/alpha") == ["2026-03-31.md"]
    assert [found(memory, word) for word in ("end0", "step4")] == [[notes[0].text], [notes[4].text]]
    memory.forget(ALPHA, notes[4].id)
    assert found(memory, "step4") == [] and "step4" not in journal.read_text()


def test_a_large_file_overflows_into_the_archive_where_undo_still_reaches(memory, shared):
    shared.write_text("- A person's rule\n")
    memory.remember(ALPHA, "the first fact", "shared")
    first = latest(memory)
    with shared.open("a") as file:
        file.writelines(
            stamped(f"m{n:010}", "beta", "2999-01-01T00:00Z", "x" * 999).source for n in range(700)
        )
    memory.remember(ALPHA, "one more", "shared")
    assert shared.stat().st_size < archive.LARGEST_FILE and "A person's rule" in shared.read_text()
    assert sum(path.read_text().count("x" * 999) for path in memory.root.rglob("*.md")) == 700
    assert memory.recall("first")[0].file == "archive/SHARED_MEMORY/0001.md"
    memory.undo(ADA, first.id)
    assert found(memory, "first") == []


def test_a_lost_or_damaged_index_is_rebuilt_and_so_is_a_lost_history(memory, tmp_path):
    memory.remember(ALPHA, "a fact", "shared")
    hits = memory.recall("fact")
    (tmp_path / "index.db").write_bytes(b"junk" * 2000)
    assert memory.recall("fact") == hits
    (tmp_path / "index.db").unlink()
    shutil.rmtree(memory.root / ".git")
    memory.remember(ALPHA, "another", "shared")
    assert memory.recall("fact") == hits


def test_a_held_lock_keeps_out_writers_and_not_readers(memory, shared):
    shared.write_text("a fact")
    backup = os.open(memory.root, os.O_RDONLY)
    fcntl.flock(backup, fcntl.LOCK_EX)
    assert found(memory, "fact") == ["a fact"]
    with pytest.raises(CounselError, match="locked"), memory.repository.writing(wait=0):
        pass
    os.close(backup)


WRITER = """
import pathlib, sys
from counsel.features.team.memory.store import Author, Memory
root = pathlib.Path(sys.argv[1])
Memory(root, root.with_name("other.db"), str).remember(Author("beta"), "cut short", "shared")
"""


def test_kill_9_in_the_middle_of_a_commit_leaves_no_lock_and_no_half_entry(memory, tmp_path):
    memory.remember(ALPHA, "before", "shared")
    # Git waits for ever to read a message file that is a pipe.
    pipe = memory.root / ".git/COMMIT_EDITMSG"
    pipe.unlink()
    os.mkfifo(pipe)
    writer = subprocess.Popen([sys.executable, "-c", WRITER, memory.root], start_new_session=True)
    try:
        until(lambda: "cut short" in (memory.root / "SHARED_MEMORY.md").read_text(), "the write")
    finally:
        os.killpg(writer.pid, signal.SIGKILL)
        writer.wait()
    pipe.unlink()
    for lock in ("index.lock", "refs/heads/main.lock"):
        (memory.root / ".git" / lock).touch()

    memory.remember(ALPHA, "after", "shared")
    assert [entry.text for entry in memory.entries("SHARED_MEMORY.md")] == ["before", "cut short", "after"]
    assert [change.author for change in memory.repository.log(3)] == ["alpha", "beta", "alpha"]
