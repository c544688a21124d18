"""Snapshots of a checkout, with real git and no launcher."""

import shutil
import subprocess

import pytest

from counsel.core.errors import CounselError
from counsel.shell import snapshots
from counsel.shell.snapshots import taking
from tests.shell.checkouts import checkout, contents, git

FILES = {"a.txt": "one\ntwo\n", "b.txt": "b\n", "src/c.py": "c\n", ".gitignore": ".env\nbuild/\n"}


class Turn:
    """Runs a script in a checkout between two snapshots."""

    def __init__(self, app, script, before=""):
        self.app, self.root, store = app, str(app.parent / "snapshots"), {"path": str(app), "day": 10}
        self.run(before)
        self.files_before = contents(app)
        assert snapshots.begin(self.root, 1, [store]) == [None]
        self.run(script)
        [self.found] = snapshots.finish(self.root, 1, [store], first_day=3)
        self.change = store | {"name": "app"} | (self.found or {})

    def run(self, script):
        author = 'git() { command git -c user.name=a -c user.email=a@b.invalid "$@"; }\n'
        subprocess.run(["bash", "-ec", author + script], cwd=self.app, check=True, capture_output=True)

    def undo(self):
        snapshots.undo(self.root, [self.change])

    def patch(self, most=10_000):
        return snapshots.patch(self.root, [self.change], most)


@pytest.fixture
def app(tmp_path):
    return checkout(tmp_path / "app", FILES)


@pytest.mark.parametrize(
    ("before", "script"),
    [
        ("", "echo x >> a.txt; rm b.txt; mkdir -p new/deep; echo n > new/deep/n"),
        ("echo mine >> a.txt; echo draft > draft; git add a.txt", "git reset --hard; git clean -fd"),
        ("", "rm b.txt; mkdir b.txt; echo x > b.txt/x"),
        ("", "rm -r src; echo x > src"),
        ("", "mv src lib; ln -s lib src"),
        ("ln -s a.txt link", "ln -sfn b.txt link; chmod +x a.txt"),
        ("chmod 640 a.txt; chmod 600 b.txt", "echo x >> a.txt; rm b.txt"),
        ("", r"printf '\0\1' > $'-odd \n\xff*.bin'; echo x > ':(glob)é'"),
        (r"echo '* text eol=lf ident' > .gitattributes; printf '$Id: x$\r\n' > a.txt", "echo x > a.txt"),
        ("echo 1 > .env; git add -f .env", "echo 2 > .env"),
        ("echo draft > draft", "echo draft >> .gitignore; echo x > draft"),
        ("mkdir d; echo 1 > d/.env; echo 1 > d/kept", "echo new > d/new"),
        ("mkdir d; echo 1 > d/.env", "echo new > d/new"),
        ("mkdir -p d/build; echo 1 > d/build/o", "echo new > d/new"),
        ("", "echo x >> a.txt; git commit -am More; git gc --quiet --prune=now"),
    ],
)
def test_undo_puts_back_every_byte_and_mode(app, before, script):
    turn = Turn(app, script, before)
    assert contents(app) != turn.files_before
    turn.undo()
    assert contents(app) == turn.files_before
    assert not (app / "new").exists()
    turn.undo()  # as after a crash in the middle
    assert contents(app) == turn.files_before


@pytest.mark.parametrize(("move", "moved"), [("mv .env settings", "settings"), ("mv build out", "out/o")])
def test_undo_keeps_the_only_copy_of_an_ignored_file_that_was_moved(app, move, moved):
    turn = Turn(app, f"{move}; mv b.txt renamed.txt", "echo only > .env; mkdir build; echo only > build/o")
    turn.undo()
    assert (app / moved).read_text() == "only\n"
    assert (app / "b.txt").exists() and not (app / "renamed.txt").exists()
    assert moved in turn.found["lasting"][0]


@pytest.mark.parametrize("kind", ["worktree", "sha256", "no commit"])
def test_other_kinds_of_checkout(app, tmp_path, kind):
    other = tmp_path / "other"
    if kind == "worktree":
        git(app, "worktree", "add", other)
    elif kind == "sha256":
        checkout(other, FILES, "--object-format=sha256")
    else:
        git(tmp_path, "init", other)
    turn = Turn(other, "echo x >> a.txt")
    assert (turn.found["files"], turn.found["added"], turn.found["removed"]) == (1, 1, 0)
    turn.undo()
    assert contents(other) == turn.files_before


def test_nothing_in_the_checkouts_git_folder_changes_and_none_of_its_programs_runs(app, tmp_path):
    ran = tmp_path / "ran"
    for setting in (
        "core.fsmonitor",
        "filter.f.clean",
        "filter.f.smudge",
        "diff.f.textconv",
        "diff.external",
    ):
        git(app, "config", setting, f"touch {ran}; cat")
    (app / ".gitattributes").write_text("* filter=f diff=f\nb.txt -diff\n")
    before = contents(app / ".git")
    turn = Turn(app, "sed -i s/two/2/ a.txt; echo shown >> b.txt")
    assert "--- a/app/a.txt\n+++ b/app/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n" in turn.patch()
    assert "+shown" in turn.patch()
    assert len(turn.patch(20)) == 20
    turn.undo()
    assert contents(app / ".git") == before
    assert not ran.exists()


def test_a_turn_that_changes_no_file_has_no_change(app):
    assert (
        Turn(app, "touch a.txt; git commit --allow-empty -m Empty; mkdir build; touch build/x").found is None
    )


def test_undo_never_deletes_a_file_that_the_first_snapshot_could_not_hold(app, monkeypatch):
    monkeypatch.setattr(taking, "LARGEST_FILE", 100)
    before = (
        "echo secret > .env; mkdir build; echo o > build/o; seq 100 > large; git init -q inner; touch inner/i"
    )
    turn = Turn(app, ": > .gitignore; echo small > large; seq 100 > b.txt; rm -rf inner/.git", before)
    assert turn.found["files"] == 1
    assert "secret" not in turn.patch()
    assert turn.found["lasting"] == [
        "any change to .env, b.txt, build/o, inner/i, large (ignored by git, or too large)"
    ]
    changed = contents(app)
    turn.undo()
    assert contents(app) == changed | {".gitignore": turn.files_before[".gitignore"]}


@pytest.mark.parametrize(
    "since",
    ["echo y >> a.txt", "rm a.txt", "echo again > b.txt", "mkdir b.txt; touch b.txt/.env", "ln -s build src"],
)
def test_undo_touches_nothing_if_a_file_has_changed_since(app, since):
    turn = Turn(app, "echo x >> a.txt; rm -r b.txt src; echo n > new", "mkdir build")
    turn.run(since)
    files = contents(app)
    with pytest.raises(CounselError, match="have changed since"):
        turn.undo()
    assert contents(app) == files


def test_what_cannot_be_undone_is_named(app, tmp_path):
    git(tmp_path, "clone", "--bare", app, "origin.git")
    git(app, "remote", "add", "origin", tmp_path / "origin.git")
    script = "git switch -c fix; echo x >> a.txt; git commit -am Fix; git push origin fix; echo 22 > .env"
    assert Turn(app, script, "echo 1 > .env").found["lasting"] == [
        "the push to origin/fix",
        "the switch from the branch main to fix",
        f"the commits up to {git(app, 'rev-parse', 'HEAD')[:8]}",
        "any change to .env (ignored by git, or too large)",
    ]


def test_undo_touches_nothing_if_the_checkout_has_lost_the_old_contents(app):
    turn = Turn(app, "echo x >> a.txt; echo n > new")
    shutil.rmtree(app / ".git")
    git(app, "init")
    files = contents(app)
    with pytest.raises(CounselError, match="are gone"):
        turn.undo()
    assert contents(app) == files


def test_a_checkout_past_a_limit_is_refused(app, tmp_path, monkeypatch):
    monkeypatch.setattr(taking, "MOST_UNTRACKED_BYTES", 10)
    (app / "data").write_text("x" * 11)
    [failure] = snapshots.begin(str(tmp_path / "snapshots"), 1, [{"path": str(app), "day": 1}])
    assert "neither tracks nor ignores" in failure


def test_stores_go_by_age_and_then_by_size(tmp_path):
    for day in (1, 8, 9, 10):
        (tmp_path / f"{day}-x").mkdir()
        (tmp_path / f"{day}-x/object").write_bytes(b"x" * 65536)
    snapshots.trim(str(tmp_path), first_day=3)
    assert {path.name for path in tmp_path.iterdir()} == {"8-x", "9-x", "10-x"}
    snapshots.trim(str(tmp_path), first_day=3, most=150_000)
    assert {path.name for path in tmp_path.iterdir()} == {"9-x", "10-x"}
