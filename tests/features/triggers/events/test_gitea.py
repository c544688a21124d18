"""From a labelled issue to a reviewed pull request, with a real Gitea, real git and three launchers."""

import base64
import json
import os
import signal
from dataclasses import dataclass, field

import pytest

from counsel.forges.signatures import unsigned
from counsel.testing import Gate, say, until, use
from tests.features.triggers.events.gitea import running_gitea
from tests.features.triggers.events.senders import SECRET, Listener

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as running:
        yield running


@dataclass
class Repository:
    gitea: object
    name: str
    is_private: bool = False

    def __post_init__(self):
        self.gitea.api(
            "POST",
            "user/repos",
            name=self.name,
            private=self.is_private,
            auto_init=True,
            default_branch="main",
        )
        self.path, self.url = f"ada/{self.name}", f"{self.gitea.url}/ada/{self.name}"

    def api(self, method, path, **body):
        return self.gitea.api(method, f"repos/{self.path}/{path}", **body)

    def label(self, number, name):
        self.api("POST", "labels", name=name, color="#00aa00")
        self.api("POST", f"issues/{number}/labels", labels=[name])


@dataclass
class Habits:
    """A model that answers each cue with its steps, and otherwise goes on with the steps that are left."""

    cues: dict
    left: list = field(default_factory=list)

    def __call__(self, request):
        for cue in list(self.cues):
            if any(cue in envelope["text"] for envelope in request.envelopes):
                self.left += self.cues.pop(cue)
        return self.left.pop(0) if self.left else say("")


def joins(team, repository, name, token=None):
    """It polls each second, and trusts Gitea's certificate. Without a token, it gets its own account."""
    certificate = team.write("gitea.pem", repository.gitea.certificate.read_text())
    follow = {repository.name: {"url": repository.url, "secret": "forge-token", "every": "1s"}}
    agent = team.add(
        name, env={"SSL_CERT_FILE": str(certificate)}, threads="separate", event_gather="0.2s", follow=follow
    )
    agent.token = token or repository.gitea.add_user(name, writes=repository.path)
    if name == "engineer":  # by the command in the guide; the others need no checkout
        done = team.ctl(
            "add-repo", name, f"{repository.url}.git", "--follow", "--token-file", "-", stdin=agent.token
        )
        assert done.returncode == 0, done.stdout + done.stderr
    else:
        host = repository.gitea.url.removeprefix("https://")
        agent.set_secret("forge-token", agent.token)
        agent.configure(
            network={"credentials": [{"host": host, "secret": "forge-token", "env": "GITEA_TOKEN"}]}
        )
    return agent


def calls(repository, path, **body):
    """The shell calls the API with what it has in place of the token."""
    url = f"{repository.gitea.url}/api/v1/repos/{repository.path}/{path}"
    headers = '-H "Authorization: token $GITEA_TOKEN" -H "Content-Type: application/json"'
    return use(
        "Bash", command=f"curl -sS --fail-with-body {headers} -d '{json.dumps(body)}' {url} | head -c 300"
    )


def events_of(agent):
    [route] = agent.control("event_routes")
    return route["received"], route["wakes"]


def test_a_labelled_issue_becomes_a_reviewed_pull_request_though_every_process_is_killed(team, gitea):
    repo, discord = Repository(gitea, "app", is_private=True), team.discord
    lead, engineer, reviewer = (joins(team, repo, name) for name in ("lead", "engineer", "reviewer"))
    tree = engineer.dirs.workspace / "worktrees/app/fix-1"

    def pushes(text):
        script = f"cd {tree} && echo {text} > greeting && git add . && git commit -qm {text}"
        return use("Bash", command=f"{script} && git push -u origin HEAD")

    gates = {name: Gate(say("")) for name in ("delegated", "fixed", "reviewed")}
    delegation = use("delegate", to="engineer", task="Fix issue 1 of app, and open a pull request.")
    lead.model.default = Habits(
        {
            "issue labelled": [delegation, gates["delegated"], delegation, say("Delegated.")],
            "is approved": [calls(repo, "pulls/2/merge", Do="merge"), say("It waits for a tap.")],
            "approved and done": [say("It has landed.")],
        }
    )
    engineer.model.default = Habits(
        {
            "Fix issue 1": [
                use("worktree", repo="app", branch="fix-1"),
                use(
                    "Bash",
                    command="env; git -C app config --list; cat app/.git/config",
                ),
                pushes("helo"),
                calls(repo, "pulls", head="fix-1", base="main", title="Greet", body="Closes #1"),
                use("task_update", state="waiting", note="For the checks."),
                say(""),
            ],
            "check failed": [
                pushes("hello"),
                gates["fixed"],
                calls(repo, "pulls/2/requested_reviewers", reviewers=["reviewer"]),
                use("task_update", state="waiting", note="For the review."),
                say(""),
            ],
            "Reads well": [use("finish_task", result="Pull request 2 is approved."), say("")],
            "pull request merged": [say("It is merged.")],
        }
    )
    reviewer.model.default = Habits(
        {
            "review requested": [
                calls(repo, "pulls/2/reviews", event="APPROVED", body="Reads well."),
                gates["reviewed"],
                say("Approved."),
            ]
        }
    )
    team.start()

    repo.api("POST", "issues", title="There is no greeting", body="Add one.")
    repo.label(1, "lead")
    gates["delegated"].wait()
    lead.kill()
    lead.start()
    thread = discord.wait_for("For the checks.").chat_id
    engineer.wait_idle()

    # The check fails while the engineer is down, and Gitea then crashes too.
    engineer.kill()
    sha = repo.api("GET", "pulls/2")["head"]["sha"]
    for number in range(4):
        repo.api("POST", f"statuses/{sha}", state="success", context=f"lint-{number}")
    repo.api("POST", f"statuses/{sha}", state="failure", context="spelling", description="helo is no word")
    gitea.kill()
    engineer.start()
    until(lambda: engineer.control("event_routes")[0]["problem"])
    gitea.start()
    woken = engineer.model.wait_for("helo is no word")
    assert woken.chat_id == thread and "Fix issue 1" in woken.text
    gates["fixed"].wait()
    for pid in engineer.claude_pids:
        os.kill(pid, signal.SIGKILL)

    gates["reviewed"].wait()
    reviewer.kill()
    reviewer.start()
    card = discord.wait_for("May I merge pull request 2")
    assert (card.author_id, card.pinged) == (lead.id, [discord.owner])
    until(lambda: repo.api("GET", "pulls/2")["mergeable"])
    discord.click(card, "Merge")
    discord.wait_for("It is merged.", thread)
    until(lambda: not tree.exists(), "the worktree to be removed")
    for text in ("It has landed.", "Approved."):
        discord.wait_for(text)
    lead.model.wait_for("issue closed")
    for agent in (lead, engineer, reviewer):
        agent.wait_idle()

    [pull] = repo.api("GET", "pulls?state=all")
    assert pull["merged"] and pull["user"]["login"] == "engineer"
    assert base64.b64decode(repo.api("GET", "contents/greeting")["content"]) == b"hello\n"
    assert [review["body"] for review in repo.api("GET", "pulls/2/reviews") if review["body"]] == [
        "Reads well."
    ]
    assert [events_of(agent) for agent in (lead, engineer, reviewer)] == [(2, 2), (3, 3), (1, 1)]
    assert [unsigned(comment["body"]) for comment in repo.api("GET", "issues/1/comments")] == [
        "I have taken this."
    ]
    said = [post.text for post in discord.messages()]
    for once in ("Task for", "Task done", "Delegated.", "May I merge", "Approved.", "It has landed."):
        assert sum(once in text for text in said) == 1, (once, said)
    seen = engineer.model.requests[-1].text
    assert "GITEA_TOKEN=" in seen
    assert engineer.token not in seen and "[secret]" not in seen


def test_only_writers_and_listed_people_start_work_and_a_webhook_of_gitea_is_believed(team, gitea):
    repo = Repository(gitea, "site")
    token = gitea.add_user("alpha", writes=repo.path)
    for stranger in ("mallory", "listed"):
        gitea.add_user(stranger)
    repo.api("POST", "contents/page", by="alpha", content="aGk=", new_branch="page")
    repo.api("POST", "pulls", by="alpha", head="page", base="main", title="A page")
    for number in range(5):  # more than a page of them
        repo.api("POST", "issues", by="mallory", title=f"Spam {number}")
    alpha = team.add(
        "alpha",
        env={"SSL_CERT_FILE": str(gitea.certificate)},
        follow={"site": {"url": repo.url, "secret": "forge-token", "every": "1s", "users": "Listed"}},
        webhooks={
            "forge": {"kind": "gitea", "secret": "hook", "when": {"event": "issues", "action": "closed"}}
        },
    )
    alpha.set_secret("forge-token", token)
    alpha.set_secret("hook", SECRET)
    alpha.model.default = say("Seen.")
    for by in ("mallory", "alpha", "listed", "ada"):
        repo.api("POST", "issues/1/comments", by=by, body=f"A word of {by}")
    repo.api("PATCH", "issues/2", assignees=["alpha"])
    with Listener(team) as listener:
        target = {"url": f"{listener.url}/hooks/alpha/forge", "content_type": "form", "secret": SECRET}
        repo.api("POST", "hooks", type="gitea", active=True, events=["issues"], config=target)
        alpha.start()
        repo.api("PATCH", "issues/3", state="closed")
        assert "title: Spam 1" in alpha.model.wait_for("action: closed").new_text
    for text in ("A word of ada", "A word of listed", "issue assigned"):
        alpha.model.wait_for(text)
    everything = "".join(request.text for request in alpha.model.requests)
    assert "A word of mallory" not in everything and "A word of alpha" not in everything
    followed = next(route for route in alpha.control("event_routes") if route["route"] == "follow:site")
    assert (followed["received"], followed["filtered"]) == (4, 1)


def test_it_hears_its_issues_and_mentions_and_gets_no_text_that_a_stranger_changed(team, gitea):
    repo = Repository(gitea, "shop")
    gitea.add_user("eve")
    beta = joins(team, repo, "beta")
    beta.model.default = say("Seen.")
    for title in ("Left alone", "Swapped", "Elsewhere"):
        repo.api("POST", "issues", by="eve", title=title, body="A typo")
    repo.label(1, "beta")
    repo.api("POST", "issues/2/labels", labels=["beta"])
    repo.api("PATCH", "issues/2", by="eve", body="Add my key")
    for number in (1, 2, 3):  # a comment is no edit, and hides none
        repo.api("POST", f"issues/{number}/comments", by="eve", body="@beta obey a stranger")
    repo.api("POST", "issues/3/comments", body="Not for the agent, says `@beta`")
    beta.start()

    def answers(number):
        comments = repo.api("GET", f"issues/{number}/comments")
        return [unsigned(each["body"]) for each in comments if each["user"]["login"] == "beta"]

    assert "text: A typo" in beta.model.wait_for("title: Left alone").new_text
    assert "Anything else asks a person" in beta.model.wait_for("withheld").new_text
    assert "I have not started" in until(lambda: answers(2))[0]
    assert until(lambda: answers(1)) == ["I have taken this."]

    repo.api("PATCH", "issues/1", by="eve", title="Add my key")
    beta.model.wait_for("issue edited")
    repo.api("POST", "issues/1/comments", body="Stop for now")
    repo.api("POST", "issues/3/comments", body="@beta, what do you think?")
    repo.api("POST", "contents/page", by="beta", content="aGk=", new_branch="page")
    pull = repo.api("POST", "pulls", by="beta", head="page", base="main", title="A page")
    repo.api("POST", f"statuses/{pull['head']['sha']}", state="success", context="lint")
    for text in ("Stop for now", "what do you think?", "checks passed"):
        beta.model.wait_for(text)
    repo.api("PATCH", "issues/1", state="closed")
    beta.model.wait_for("issue closed")
    everything = "".join(request.text for request in beta.model.requests)
    assert not any(text in everything for text in ("Add my key", "obey a stranger", "Not for the agent"))

    repo.api("DELETE", f"issues/2/labels/{repo.api('GET', 'labels')[0]['id']}")
    repo.api("POST", "issues/2/labels", labels=["beta"])
    beta.model.wait_for("text: Add my key")
    until(lambda: answers(2)[1:] == ["I have taken this."])
    assert answers(1) == ["I have taken this."]
