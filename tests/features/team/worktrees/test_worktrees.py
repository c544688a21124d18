"""Worktrees, with real git on the shell's side."""

import json
import subprocess
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.store.branches import Branches, repository_name
from counsel.store.database import Database
from counsel.store.spool import Spool, Spooled
from counsel.testing import say, until, use
from tests.features.triggers.events.senders import CI, SECRET, build


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def app(alpha):
    """A checkout in alpha's workspace, of a repository with one commit."""
    origin, first = alpha.dirs.home / "app.git", alpha.dirs.home / "first"
    git(alpha.dirs.home, "init", "--initial-branch=main", first)
    git(first, "commit", "--allow-empty", "-m", "Begin")
    git(alpha.dirs.home, "clone", "--bare", first, origin)
    git(alpha.dirs.workspace, "clone", origin, "app")
    return alpha.dirs.workspace / "app"


def make(agent, branch):
    return Path(agent.call("worktree", repo="app", branch=branch).splitlines()[0].removeprefix("Work in "))


def give_a_task_that_waits(lead, alpha, discord, note):
    """Alpha makes a worktree for it. Returns the task's thread."""
    lead.model.default = say("Noted.")
    alpha.reload()
    waiting = use("task_update", state="waiting", note=note)
    alpha.model.will(use("worktree", repo="app", branch="fix"), waiting, say("Done."))
    lead.call("delegate", to="alpha", task="Fix it")
    thread = discord.wait_for("Task waiting").chat_id
    alpha.wait_idle()
    return thread


def close(agent, branch):
    with closing(Database(agent.dirs.database)) as db:
        Branches(db).close(Branches(db).find(branch, ""))
    agent.reload()


def test_a_closed_branch_loses_its_worktree_only_once_all_is_pushed(alpha, app, discord):
    folder = make(alpha, "fix/upload")
    assert (git(folder, "branch", "--show-current"), make(alpha, "fix/upload")) == ("fix/upload", folder)
    (folder / "fix.txt").write_text("fixed")
    close(alpha, "fix/upload")
    discord.wait_for("not committed")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Fix")
    close(alpha, "fix/upload")
    discord.wait_for("not pushed")
    git(folder, "push", "origin", "fix/upload")
    close(alpha, "fix/upload")
    until(lambda: not folder.exists())
    assert (make(alpha, "fix/upload") / "fix.txt").read_text() == "fixed"


@pytest.mark.integration
def test_merged_work_goes_however_it_was_merged_and_whatever_the_shape_of_the_checkout(team, alpha, app):
    home, local = alpha.dirs.home, ("-c", "protocol.file.allow=always")
    origin, forge = home / "app.git", home / "first"
    git(home, "clone", "--bare", forge, "library.git")
    git(forge, *local, "submodule", "add", home / "library.git", "library")
    git(forge, "commit", "-m", "Use a library")
    git(forge, "push", origin, "main")
    git(app, "remote", "set-branches", "origin", "main")  # as in a clone of one branch

    def work(branch):
        folder = make(alpha, branch)
        git(folder, *local, "submodule", "update", "--init")
        for number in "12":
            (folder / f"{branch}{number}").write_text(number)
            git(folder, "add", ".")
            git(folder, "commit", "-m", number)
        git(forge, "fetch", folder, branch)
        return folder

    def publish(branch):
        """With a later change to the same lines, so that the content alone proves nothing."""
        (forge / f"{branch}1").write_text("changed since")
        git(forge, "commit", "-am", "Later")
        git(forge, "push", origin, "main")

    squashed = work("squashed")
    with pytest.raises(CounselError, match="not pushed"):
        alpha.call("worktree_remove", branch="squashed")
    git(forge, "merge", "--squash", "FETCH_HEAD")
    git(forge, "commit", "-m", "Squashed")
    publish("squashed")
    assert (alpha.call("worktree_remove", branch="squashed"), squashed.exists()) == ("Removed.", False)

    pushed = work("pushed")
    git(pushed / "library", "commit", "--allow-empty", "-m", "Only here")
    git(pushed, "commit", "-am", "Move the library")
    git(pushed, "push", "origin", "pushed")
    with pytest.raises(CounselError, match="a submodule has commits"):
        alpha.call("worktree_remove", branch="pushed")
    git(pushed / "library", *local, "push", "origin", "HEAD:refs/heads/new")

    # With no event, only what is merged goes by itself.
    rebased = work("rebased")
    git(forge, "commit", "--allow-empty", "-m", "Meanwhile")
    git(forge, "cherry-pick", "FETCH_HEAD~2..FETCH_HEAD")
    publish("rebased")
    unused = make(alpha, "unused")
    team.advance(2 * 86400)
    until(lambda: not rebased.exists())
    assert pushed.exists() and unused.exists()
    assert alpha.call("worktree_remove", branch="pushed") == "Removed."


@pytest.mark.integration
def test_a_branch_belongs_to_the_thread_that_asked_for_it(alpha, app, discord):
    thread = discord.add_thread(alpha.channel, "upload")
    alpha.model.will(use("worktree", repo=str(app), branch="fix"), say("Ready."))
    discord.say(thread, "fix the upload")
    discord.wait_for("Ready.")
    with closing(Database(alpha.dirs.database)) as db:
        assert (Branches(db).find("fix", "").chat_id, Branches(db).find("main", "")) == (thread, None)
    with pytest.raises(CounselError, match=f"{thread} works on fix"):
        make(alpha, "fix")
    assert git(app, "branch", "--show-current") == "main"


@pytest.mark.integration
def test_a_tasks_branch_is_listed_and_goes_when_the_task_is_cancelled(team, alpha, app, discord):
    lead = team.add("lead").start()
    thread = give_a_task_that_waits(lead, alpha, discord, "For a review.")
    [task] = json.loads(team.ctl("tasks", "--json").stdout)
    folder = alpha.dirs.workspace / "worktrees/app/fix"
    assert (task["branch"], task["link"].endswith(thread), folder.exists()) == ("fix", True, True)
    lead.control("task_cancel", thread_id=task["link"])
    until(lambda: not folder.exists())


@pytest.mark.integration
def test_a_report_on_a_tasks_branch_comes_to_its_thread_and_leaves_the_task_waiting(
    team, alpha, app, discord
):
    lead = team.add("lead").start()
    alpha.set_secret("ci-hook", SECRET)
    alpha.configure(webhooks={"ci": CI}, event_gather="0s")
    thread = give_a_task_that_waits(lead, alpha, discord, "For the checks.")

    alpha.model.will(say("The build is red."), say("I am asked about the task."))
    body = json.dumps(build("failure", branch="fix")).encode()
    Spool(team.paths.spool("alpha").hooks).add(Spooled("ci", "d-1", "workflow_run", clock.now(), body))
    discord.wait_for("The build is red.", thread)
    alpha.wait_idle()
    assert [task["state"] for task in alpha.control("tasks")] == ["waiting"]
    assert "This thread is a task" not in alpha.model.wait_for("check: CI").new_text
    assert (alpha.model.count, lead.model.count) == (4, 0)


@pytest.mark.parametrize(
    "address",
    ["acme/App", "https://host/fork/app.git/", "git@host:app.git", "ssh://host:22/a/b/app\r", "/srv/app"],
)
def test_a_repository_has_one_name_at_any_of_its_addresses(address):
    assert repository_name(address) == "app"


@pytest.mark.integration
def test_a_merge_ends_the_branch_of_its_own_repository_and_no_namesake(team, alpha, app, discord):
    git(alpha.dirs.home, "clone", "--bare", "first", "api.git")
    git(alpha.dirs.workspace, "clone", alpha.dirs.home / "api.git", "backend")
    alpha.set_secret("ci-hook", SECRET)
    alpha.configure(webhooks={"ci": CI}, event_gather="0s")
    alpha.reload()
    make(alpha, "fix")
    alpha.call("worktree", repo="backend", branch="fix")

    for name in ("unrelated", "api"):
        pull = {
            "html_url": f"https://forge.test/acme/{name}/pull/7",
            "head": {"ref": "fix", "repo": {"id": 1}},
        }
        merge = {
            "action": "closed",
            "pull_request": pull,
            "repository": {"id": 1, "full_name": f"acme/{name}"},
        }
        event = Spooled("ci", name, "pull_request", clock.now(), json.dumps(merge).encode())
        Spool(team.paths.spool("alpha").hooks).add(event)
    until(lambda: not (alpha.dirs.workspace / "worktrees/backend/fix").exists())
    with closing(Database(alpha.dirs.database)) as db:
        ours, theirs = (Branches(db).find("fix", name) for name in ("acme/app", "acme/api"))
    assert (ours.state, ours.pull_request) == ("open", None)
    assert theirs.pull_request == "https://forge.test/acme/api/pull/7"


@pytest.mark.integration
def test_a_new_branch_starts_from_what_is_fetched_through_the_proxy(alpha, app):
    origin, first = alpha.dirs.home / "app.git", alpha.dirs.home / "first"
    git(first, "commit", "--allow-empty", "-m", "Newer")
    git(first, "push", origin, "main")
    git(origin, "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=origin)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        git(app, "remote", "set-url", "origin", f"http://{address}/")
        alpha.configure(network={"mode": "listed", "allow": [address]})
        alpha.restart()
        folder = make(alpha, "fix")
        server.shutdown()
    assert git(folder, "log", "-1", "--format=%s") == "Newer"


@pytest.mark.integration
def test_a_bad_repository_or_branch_is_refused_and_unpushed_work_is_not_removed(alpha, app):
    for repo, branch, advice in [
        ("../home/first", "fix", "checkout in your workspace"),
        ("missing", "fix", "not a checkout"),
        ("app", "--force", "Name the branch"),
        ("app", "a..b", "not a valid branch name"),
        ("app", "main", "already"),
    ]:
        with pytest.raises(CounselError, match=advice):
            alpha.call("worktree", repo=repo, branch=branch)
    git(folder := make(alpha, "fix"), "commit", "--allow-empty", "-m", "Mine")
    with pytest.raises(CounselError, match="not pushed"):
        alpha.call("worktree_remove", branch="fix")
    git(folder, "push", "origin", "fix")
    assert (alpha.call("worktree_remove", branch="fix"), folder.exists()) == ("Removed.", False)
