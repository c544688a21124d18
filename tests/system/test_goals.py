"""A kept goal under the shipped units, with a real Gitea on the host's loopback and one account there."""

import base64
import json
import shlex

import pytest

from counsel.testing import Gate, say, until, use
from tests.features.triggers.events.gitea import running_gitea
from tests.features.triggers.events.test_gitea import Habits, Repository, calls

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

CHECK = "cd app && git pull -q --ff-only && sh test.sh"
TEST = 'grep -qx hello greeting || { echo "FAIL: it says $(cat greeting)"; exit 1; }\n'


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def green_repository(gitea):
    repo = Repository(gitea, "app", is_private=True)
    for name, text in (("test.sh", TEST), ("greeting", "hello\n")):
        repo.api("POST", f"contents/{name}", content=encoded(text))
    return repo


def keeps_main_green(repo, discord, engineer, reviewer, ctl, kill):
    def goal():
        return json.loads(ctl("goals", "engineer", "--json"))[0]

    def main():
        return repo.api("GET", "branches/main")["commit"]["id"]

    fix = "cd worktrees/app/fix && echo hello > greeting && git commit -qam Greet && git push -u origin HEAD"
    pushed, reviewing = Gate(say("")), Gate(calls(repo, "issues/1/comments", body="Reviewed: ship it."))
    engineer.model.default = Habits(
        {
            "Keep main green": [
                use("worktree", repo="app", branch="fix"),
                use("Bash", command=fix),
                pushed,
                calls(repo, "pulls", head="fix", base="main", title="Greet again"),
                say("Pull request 1 is open."),
            ],
            "Have it reviewed": [
                use("delegate", to="reviewer", task="Review pull request 1."),
                say("Asked."),
            ],
            "I approve": [calls(repo, "pulls/1/merge", Do="squash"), say("It waits for a tap.")],
        }
    )
    reviewer.model.default = Habits(
        {"Review pull request 1": [reviewing, use("finish_task", result="I approve."), say("")]}
    )

    flags = ("--prompt", "Keep main green", "--check", CHECK, "--every", "5s", "--keep")
    ctl("goals", "engineer", "--create", "keep-green", *flags)
    until(lambda: goal()["state"] == "met", "the first check")
    assert engineer.model.count == 0

    old = repo.api("GET", "contents/greeting")["sha"]
    repo.api("PUT", "contents/greeting", content=encoded("helo\n"), sha=old)
    red = main()
    assert "round 1" in engineer.model.wait_for("FAIL: it says helo").new_text
    pushed.wait()
    kill(engineer, then=pushed.open)

    until(lambda: goal()["note"] == "it waits for a review", "the goal to wait")
    repo.api("POST", "issues/1/comments", body="Have it reviewed, please.")
    reviewing.wait()
    until(lambda: goal()["note"] == "it waits for a task", "the goal to wait")
    reviewing.open()
    card = until(
        lambda: next((post for post in discord.messages() if "Merge" in post.buttons), None), timeout=180
    )
    assert repo.api("GET", "pulls/1")["head"]["sha"] in card.text and card.chat_id == goal()["chat_id"]
    engineer.model.wait_for("Reviewed: ship it.")
    engineer.wait_idle()
    kill(engineer, then=lambda: None)
    assert (main(), goal()["state"]) == (red, "working")

    discord.click(card, "Merge")
    until(lambda: goal()["state"] == "met", "main to be green", timeout=180)
    assert repo.api("GET", "pulls/1")["merged"] and len(repo.api("GET", "pulls?state=all")) == 1
    assert repo.api("GET", "contents/greeting")["content"] == encoded("hello\n")
    assert [comment["user"]["login"] for comment in repo.api("GET", "issues/1/comments")] == ["ada", "bots"]
    assert [found["outcome"] for found in goal()["rounds"]] == ["met"], goal()["rounds"]
    until(lambda: any("is **met**" in post.text and post.pinged for post in engineer.posts(card.chat_id)))


def test_a_kept_goal_turns_a_red_main_green_by_a_reviewed_pull_request_and_a_tap_in_spite_of_kills(new_site):
    with new_site("goals") as site, running_gitea() as gitea:
        site.machine.apt_install("curl")
        site.machine.write("/usr/local/share/ca-certificates/gitea.crt", gitea.certificate.read_text())
        site.run("update-ca-certificates")
        repo = green_repository(gitea)
        token = gitea.add_user("bots", writes=repo.path)
        agents = [site.add(name) for name in ("engineer", "reviewer")]
        for agent in agents:
            site.run(f"counselctl add-repo {agent.name} {repo.url}.git --follow --token-file -", token)
            site.run(f"counselctl add-agent {agent.name} --yes --set follow.app.every=2s")
            agent.wait_ready()

        def kill(agent, then):
            pid = agent.pid
            site.run(f"kill -9 {pid}")
            then()
            agent.wait_restarted(pid)

        def ctl(*arguments):
            return site.run(shlex.join(["counselctl", *arguments]))

        keeps_main_green(repo, site.discord, *agents, ctl, kill)
        assert not any("Traceback" in agent.journal() for agent in agents)
