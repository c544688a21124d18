"""A team with one account on a real Gitea: a review as a comment, and a person who merges."""

import json

import pytest

from counsel.config.load import load_config
from counsel.ctl.doctor import forge
from counsel.testing import say, until, use
from tests.features.triggers.events.gitea import running_gitea
from tests.features.triggers.events.test_gitea import Habits, Repository, calls, joins

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as running:
        yield running


def does(agent, *steps):
    """Returns what the tools answered."""
    before = len(agent.model.requests)
    agent.model.will(*steps, say("Done."))
    agent.ask("Go on")
    return "\n".join(str(result) for request in agent.model.requests[before:] for result in request.results)


def findings(team, check):
    found = json.loads(team.ctl("doctor", "engineer", "--json").stdout)
    return [each for each in found if each["check"] == check]


def test_with_one_account_a_review_is_a_comment_and_only_a_tap_on_the_shown_commit_merges(team, gitea):
    repo, discord = Repository(gitea, "app", is_private=True), team.discord
    token = gitea.add_user("bots", writes=repo.path)
    engineer, reviewer = (joins(team, repo, name, token) for name in ("engineer", "reviewer"))
    engineer.model.default, reviewer.model.default = Habits({}), Habits({})
    team.start()

    def main():
        return repo.api("GET", "branches/main")["commit"]["id"]

    def commits(text, target):
        script = f"cd ~/../workspace/app && echo {text} > file && git add . && git commit -qm {text}"
        return use("Bash", command=f"{script} && git push origin HEAD:{target}")

    def card_for(commit, but=()):
        cards = (post for post in discord.messages() if commit in post.text and post.buttons)
        return next((card for card in cards if card.id not in but), None)

    # A push to main waits, and other ways to write there are refused.
    start = main()
    said = does(
        engineer,
        use("Bash", command="head -c 3M /dev/urandom > ~/../workspace/app/large"),  # git sends it in chunks
        commits("first", "main"),
        calls(repo, "contents/sneaked", content="aGk="),
        calls(repo, "contents/fine", content="aGk=", new_branch="side"),
    )
    assert "Counsel holds this" in said and "held by Counsel" in said and "Counsel refused this" in said
    assert main() == start and repo.api("GET", "branches/side")
    card = discord.wait_for("May I push straight to `main`")
    assert "Only an approver" in discord.click(card, "Allow push", by=discord.add_person("eve")).text
    push = use("Bash", command="cd ~/../workspace/app && git push origin HEAD:main")
    engineer.model.default.cues["allowed the push"] = [push, say("Pushed.")]
    discord.click(card, "Allow push")
    discord.wait_for("Pushed.")
    assert main() != start and main() in card.text

    # Each agent hears the other, and not itself.
    does(
        engineer,
        commits("second", "fix"),
        calls(repo, "pulls", head="fix", base="main", title="Fix"),
        calls(repo, "issues/1/comments", body="A note to myself."),
    )
    does(reviewer, calls(repo, "issues/1/comments", body="Ship it."))
    assert "by: reviewer (your teammate)" in engineer.model.wait_for("text: Ship it.").new_text
    engineer.wait_idle()
    received = [agent.control("event_routes")[0]["received"] for agent in (engineer, reviewer)]
    assert received == [1, 0]

    # A tap does not cover a commit that came after the card.
    merges, before = calls(repo, "pulls/1/merge", Do="squash"), main()
    assert "Counsel holds this" in does(engineer, merges)
    shown = repo.api("GET", "pulls/1")["head"]["sha"]
    card = until(lambda: card_for(shown))
    latest = repo.api("POST", "contents/late", content="aGk=", branch="fix")["commit"]["sha"]
    until(lambda: repo.api("GET", "pulls/1")["head"]["sha"] == latest)
    discord.click(card, "Merge")
    engineer.model.wait_for("the pull request has changed")
    engineer.wait_idle()
    assert main() == before

    # With the guide's protection, the forge wants the person's approval too. The card outlives a crash.
    assert [each["status"] for each in findings(team, "protection")] == ["fault"]
    repo.api("POST", "branch_protections", rule_name="main", required_approvals=1)
    assert [each["status"] for each in findings(team, "protection")] == ["ok"]
    does(engineer, merges)
    card = until(lambda: card_for(latest))
    engineer.kill()
    engineer.start()
    discord.click(card, "Merge")
    again = until(lambda: card_for(latest, but=[card.id]))
    assert "approvals" in again.text and main() == before
    repo.api("POST", "pulls/1/reviews", event="APPROVED")
    discord.click(again, "Merge")
    engineer.model.wait_for("approved and done")
    assert repo.api("GET", "pulls/1")["merged"]
    until(lambda: "Merged." in discord.fresh(again).text)


def test_doctor_finds_a_missing_scope_and_accounts_that_could_approve_for_each_other(team, gitea):
    repo = Repository(gitea, "site")
    first, _second = (joins(team, repo, name) for name in ("first", "second"))

    def faults():
        found = forge.examine(load_config(team.paths, "first"))
        return [finding.detail for finding in found if finding.status == "fault"]

    repo.api("POST", "branch_protections", rule_name="main", required_approvals=1)
    assert "(first, second) can approve for each other" in faults()[0]
    people = {"enable_merge_whitelist": True, "merge_whitelist_usernames": ["ada"]}
    repo.api("PATCH", "branch_protections/main", **people)
    assert faults() == []
    scopes = ["write:repository", "read:issue", "read:user"]
    token = gitea.api("POST", "users/first/tokens", by="first", name="narrow", scopes=scopes)["sha1"]
    first.set_secret("forge-token", token)
    assert faults() == ["the token lacks the scope write:issue"]
