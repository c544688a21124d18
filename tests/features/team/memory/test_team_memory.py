"""Memory through real launchers and `counselctl`."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from counsel.core.errors import CounselError
from counsel.testing import reply, say, until, use


def git(team, *arguments):
    command = ["git", "-C", team.paths.memory, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_two_agents_that_write_100_notes_each_at_once_lose_none(team):
    agents = team.add("alpha"), team.add("beta")
    team.start()

    def write(agent):
        for number in range(100):
            agent.call(
                "remember", text=f"{agent.name} fact {number}.", scope="shared" if number % 4 else "note"
            )

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, agents))

    stored = "".join(path.read_text() for path in team.paths.memory.rglob("*.md"))
    assert all(stored.count(f"{a.name} fact {n}.") == 1 for a in agents for n in range(100))
    authors = git(team, "log", "--format=%an").split()
    assert (authors.count("alpha"), authors.count("beta")) == (100, 100)
    assert git(team, "status", "--porcelain") == ""
    assert "(SHARED_MEMORY.md) beta fact 57." in agents[0].call("recall", query="beta 57").splitlines()[0]


def test_an_agent_remembers_with_a_link_and_without_secrets(team):
    secret = "3f2b8c1e-7a4d-4e9b-b6a0-5c1d2e3f4a5b"
    alpha = team.add("alpha")
    alpha.set_secret("deploy-key", secret)
    alpha.start().model.will(
        use("remember", text=f"The deploy key is {secret}", scope="shared"),
        use("pending_tasks", add="Rotate the key"),
        reply("Noted."),
        say(""),
    )
    asked = alpha.hear("Remember the key")
    team.discord.wait_for("Noted.")

    history = git(team, "log", "--patch")
    assert "The deploy key is [secret]" in history and secret not in history
    assert f"Message: {asked.link}" in history
    task = alpha.call("pending_tasks")
    assert "Rotate the key (for " in task and alpha.channel in task
    with pytest.raises(CounselError, match="No pending task"):
        alpha.call("pending_tasks", done="m0000000000")
    assert alpha.call("pending_tasks", done=task[2:13]) == "No pending tasks."

    fact = alpha.call("recall", query="deploy key").split()[3].rstrip("]")
    alpha.call("correct_memory", id=fact, text="The deploy key is in the vault")
    assert alpha.call("recall", query="deploy").endswith("in the vault")
    alpha.call("forget", id=fact)
    assert alpha.call("recall", query="deploy") == "Nothing found."


def test_counselctl_reads_and_corrects_memory_with_and_without_a_launcher(team, alpha):
    alpha.call("remember", text="Staging is on port 5433", scope="shared")
    alpha.call("remember", text="Backups run at \x1b[31mnoon", scope="shared")
    alpha.call("remember", text="I am tidying the wiki")
    changes = json.loads(team.ctl("memory", "log", "alpha", "--json").stdout)
    assert changes[2]["summary"] == "Remember (shared): Staging is on port 5433"
    assert "Undid" in team.ctl("memory", "undo", changes[2]["id"]).stdout
    assert "Nothing is left to undo" in team.ctl("memory", "undo", changes[2]["id"]).stderr
    assert "tidying the wiki" in team.ctl("memory", "show", "alpha").stdout
    assert "not a Markdown file" in team.ctl("memory", "show", "../agents/alpha/x.md").stderr

    alpha.stop()
    team.env |= {"EDITOR": "sed -i s/noon/night/", "SUDO_USER": "ada"}
    assert team.ctl("memory", "edit").stdout == "Saved SHARED_MEMORY.md.\n"
    found = team.ctl("memory", "search", "backup", "staging").stdout
    assert "alpha  SHARED_MEMORY.md" in found and "night" in found and "5433" not in found
    assert git(team, "log", "-1", "--format=%an") == "operator:ada\n"


def test_an_idle_agent_commits_edits_and_journals_notes_with_no_model_call(team, alpha):
    alpha.call("remember", text="an old note")
    team.advance(8 * 86400)
    alpha.call("remember", text="a new note")
    (team.paths.memory / "runbook.md").write_text("Restart the cache first.")
    team.advance(60)
    until(lambda: "to its journal" in git(team, "log"), "the journal")
    until(lambda: "Edit runbook.md" in git(team, "log"), "the commit")
    assert alpha.model.count == 0


def test_a_failing_remote_blocks_nothing_and_gets_everything_later(team):
    remote = team.home / "backup.git"
    alpha = team.add("alpha", memory={"remote": str(remote)}).start()
    alpha.call("remember", text="first")
    until(lambda: alpha.status()["memory"]["backup"]["error"], "the push to fail")
    alpha.call("remember", text="second")
    assert alpha.status()["healthy"] and alpha.log.count("Cannot push memory") == 1

    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    alpha.reload()
    until(lambda: alpha.status()["memory"]["backup"]["pushed_at"], "the push")
    assert git(team, "ls-remote", remote, "main").split()[0] == git(team, "rev-parse", "HEAD").strip()
