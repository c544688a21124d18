"""Hosts that share a remote: first with real git and no launcher, and then as whole teams."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from counsel.core import clock
from counsel.features.team.memory.entries import parse, stamped
from counsel.features.team.memory.joining import join
from counsel.features.team.memory.merging import Side, merge
from counsel.features.team.memory.repository import Repository
from counsel.features.team.memory.store import Author, Memory
from counsel.testing import Team, until

ALPHA, BETA = Author("alpha"), Author("beta")
SHARED, ARCHIVE = "SHARED_MEMORY.md", "archive/SHARED_MEMORY/0001.md"


def fact(number, text, minute=0):
    return stamped(f"m{number:010}", "alpha", f"2026-03-01T09:{minute:02}Z", text).source


ONE, TWO = fact(1, "one"), fact(2, "two")
MERGES = {
    "additions go by their dates": (
        {SHARED: ONE},
        {SHARED: ONE + fact(3, "early", 1) + fact(5, "late", 3)},
        {SHARED: ONE + fact(4, "between", 2)},
        {SHARED: ["one", "early", "between", "late"]},
    ),
    "forgetting beats a correction": (
        {SHARED: ONE + TWO},
        {SHARED: TWO},
        {SHARED: fact(1, "uno") + TWO},
        {SHARED: ["two"]},
    ),
    "both of two corrections stay": (
        {SHARED: ONE},
        {SHARED: fact(1, "eins", 2)},
        {SHARED: fact(1, "uno", 1)},
        {SHARED: ["uno", "eins"]},
    ),
    "a correction follows its entry into the archive": (
        {SHARED: ONE + TWO},
        {SHARED: TWO, ARCHIVE: ONE},
        {SHARED: fact(1, "uno") + TWO},
        {SHARED: ["two"], ARCHIVE: ["uno"]},
    ),
    "so does forgetting": (
        {SHARED: ONE + TWO},
        {SHARED: TWO, ARCHIVE: ONE},
        {SHARED: TWO},
        {SHARED: ["two"]},
    ),
    "what both have archived is there once": (
        {SHARED: ONE + TWO},
        {ARCHIVE: ONE + TWO},
        {SHARED: TWO, ARCHIVE: ONE},
        {ARCHIVE: ["one", "two"]},
    ),
    "people's paragraphs stay apart": (
        {"a.md": "# Hosts\n\nOld.\n"},
        {"a.md": "# Hosts\n\nOld.\n\nSame.\n\n- x\n"},
        {"a.md": "# Hosts\n\nSame.\n"},
        {"a.md": ["# Hosts", "Same.", "x"]},
    ),
    "a new order survives an addition": (
        {"a.md": "- a\n- b\n- c\n"},
        {"a.md": "- b\n- a\n- c\n"},
        {"a.md": "- a\n- b\n- c\n- d\n"},
        {"a.md": ["b", "a", "c", "d"]},
    ),
    "a deleted file keeps only what is new in it": (
        {"a.md": "Old.\n"},
        {},
        {"a.md": "Old.\n\nNew.\n"},
        {"a.md": ["New."]},
    ),
}


def merged(*sides):
    files = {file for side in sides for file in side}
    result = merge(*(Side({file: side.get(file, "") for file in files}) for side in sides))
    return {file: [entry.text for entry in parse(content)] for file, content in result.items() if content}


@pytest.mark.parametrize(("base", "one", "other", "expected"), MERGES.values(), ids=MERGES)
def test_a_merge_is_the_same_from_either_side(base, one, other, expected):
    assert merged(base, one, other) == merged(base, other, one) == expected


def test_two_edits_of_one_paragraph_both_stay():
    [texts] = merged({"a.md": "Old.\n"}, {"a.md": "Mine.\n"}, {"a.md": "Yours.\n"}).values()
    assert sorted(texts) == ["Mine.", "Yours."]


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *arguments], capture_output=True, text=True, check=True
    ).stdout


def files_of(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


@pytest.fixture
def hosts(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    return [Memory(tmp_path / name, tmp_path / f"{name}.db", str) for name in "ab"]


def pull(memory, other):
    for host in (memory, other):
        host.repository.commit_edits()
    git(memory.root, "fetch", "--quiet", other.root, "main")
    join(memory.repository, other.repository.head())


def test_a_note_that_one_host_forgot_while_the_other_journalled_it_stays_forgotten(hosts, monkeypatch):
    here, there = hosts
    monkeypatch.setattr(clock, "source", lambda: 1_772_400_000)
    wrong, _ = (here.remember(ALPHA, text, "note") for text in ("a wrong note", "a right note"))
    pull(there, here)
    monkeypatch.setattr(clock, "source", lambda: 1_775_000_000)
    here.remember(ALPHA, "the latest", "note")
    here.tidy("alpha", journal_after=86400)
    there.forget(BETA, wrong.id)
    pull(here, there)
    pull(there, here)
    assert files_of(here.root) == files_of(there.root)
    everything = b"".join(files_of(here.root).values())
    assert b"wrong" not in everything and everything.count(b"a right note") == 2  # archive and journal


def test_a_copy_of_the_files_without_their_history_brings_nothing_forgotten_back(hosts):
    here, there = hosts
    wrong = here.remember(ALPHA, "wrong", "shared")
    (there.root / SHARED).write_text((here.root / SHARED).read_text() + "- added by hand\n")
    here.forget(ALPHA, wrong.id)
    pull(there, here)
    assert [entry.text for entry in there.entries(SHARED)] == ["added by hand"]


def test_other_files_arrive_whole_and_a_link_arrives_as_a_plain_file(hosts):
    here, there = hosts
    (here.root / "map.png").write_bytes(b"\x89here")
    (there.root / "map.png").write_bytes(b"\x89there")
    (there.root / "link.md").symlink_to(__file__)
    pull(here, there)
    assert {b"\x89here", b"\x89there"} < set(files_of(here.root).values())
    assert not (here.root / "link.md").is_symlink() and git(here.root, "ls-files", "link.md")


def test_a_merge_that_is_cut_short_is_finished_by_the_next_writer(hosts, monkeypatch):
    here, there = hosts
    here.remember(ALPHA, "ours", "shared")
    there.remember(BETA, "theirs", "shared")
    there.remember(BETA, "a lesson", "self")
    check_out = Repository._check_out

    def die_after_one_file(*arguments):
        check_out(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Repository, "_check_out", die_after_one_file)
        pull(here, there)
    here.remember(ALPHA, "later", "shared")
    pull(there, here)
    assert {hit.text for hit in there.recall("ours theirs lesson later")} == {
        "ours",
        "theirs",
        "a lesson",
        "later",
    }
    assert "operator" not in git(here.root, "log", "--format=%an")


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.mark.integration
def test_two_teams_that_write_at_once_while_cut_off_for_a_day_end_with_the_same_memory(tmp_path, remote):
    keys = {"remote": str(remote), "sync": True}
    with Team(tmp_path / "one") as one, Team(tmp_path / "two") as two, ThreadPoolExecutor() as pool:
        agents = alpha, beta = one.add("alpha", memory=keys).start(), two.add("beta", memory=keys).start()
        wrong = alpha.call("remember", text="Staging is on port 1", scope="shared").split()[-1].rstrip(".")
        until(lambda: beta.reload() or "port 1" in beta.call("recall", query="staging"), "the first fact")

        def write(agent, numbers):
            for number in numbers:
                scope = "shared" if number % 3 else "note"
                agent.call("remember", text=f"{agent.name} fact {number}.", scope=scope)
                if number >= 10:
                    agent.control("memory_sync")

        away = remote.rename(tmp_path / "away.git")
        list(pool.map(write, agents, [range(10)] * 2))
        beta.call("forget", id=wrong)
        alpha.call("correct_memory", id=wrong, text="Staging is on port 2")
        for team in (one, two):
            team.advance(86400)
        until(lambda: all(agent.status()["memory"]["backup"]["error"] for agent in agents), "the outage")
        away.rename(remote)
        list(pool.map(write, agents, [range(10, 16)] * 2))
        for team in (one, two, one):
            assert "in step with" in team.ctl("memory", "sync").stdout

        assert files_of(one.paths.memory) == files_of(two.paths.memory)
        stored = b"".join(files_of(one.paths.memory).values()).decode()
        assert all(stored.count(f"{agent.name} fact {n}.") == 1 for agent in agents for n in range(16))
        assert "Staging" not in stored and "<<<<" not in stored


@pytest.mark.integration
def test_a_restored_team_catches_up_with_its_remote_by_itself(team, remote, tmp_path):
    alpha = team.add("alpha", memory={"remote": str(remote), "sync": True}).start()
    wrong = alpha.call("remember", text="a wrong fact", scope="shared").split()[-1].rstrip(".")
    assert team.ctl("backup", str(tmp_path / "old.tar.gz")).returncode == 0
    alpha.call("forget", id=wrong)
    alpha.call("remember", text="a newer fact", scope="shared")
    alpha.control("memory_sync")
    alpha.stop()
    assert team.ctl("restore", "--force", str(tmp_path / "old.tar.gz")).returncode == 0
    assert "a wrong fact" in (team.paths.memory / SHARED).read_text()
    alpha.start()
    until(lambda: "a newer fact" in alpha.call("recall", query="fact"), "the newer fact")
    assert "wrong" not in alpha.call("recall", query="fact")


@pytest.mark.integration
def test_without_sync_nothing_is_pulled_and_the_error_names_the_key(team, remote, hosts):
    hosts[0].remember(BETA, "from elsewhere", "shared")
    git(hosts[0].root, "push", "--quiet", remote, "main")
    alpha = team.add("alpha", memory={"remote": str(remote)}).start()
    alpha.call("remember", text="from here", scope="shared")
    assert "`memory.sync: true` merges them" in team.ctl("memory", "sync").stderr
    assert alpha.call("recall", query="elsewhere") == "Nothing found."
