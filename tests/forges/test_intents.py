"""What a request would do to a repository, and whether its protection stops the agents."""

import pytest

from counsel.ctl.doctor.forge import judge_gh, judge_github_scopes
from counsel.forges.intents import Merge, UpdatePull, Write, fields_of, of_graphql, of_rest, tidy
from counsel.forges.protection import Protection, protection_of
from counsel.forges.pushes import Push


@pytest.mark.parametrize(
    ("method", "path", "body", "intent"),
    [
        ("PUT", "pulls/3/merge", b"", Merge(3)),
        ("POST", "pulls/3/merge", b"Do=squash", Merge(3, "squash")),
        ("POST", "pulls/3/merge", b'{"merge_when_checks_succeed": true}', Merge(3, is_automatic=True)),
        ("PUT", "pulls/3/merge-async", b'{"sha": "a"}', Merge(3, commit="a", takes_its_stack=True)),
        ("DELETE", "pulls/3/merge", b"", None),
        ("POST", "pulls/3/update", b"", UpdatePull(3)),
        ("PUT", "contents/a", b'{"content": ""}', Write(None)),
        ("PUT", "contents/a", b'{"branch": "fix", "New_Branch": "main"}', Write("main")),
        ("POST", "merges", b'{"base": "refs/heads/main"}', Write("main")),
        ("PATCH", "git/refs/heads/main", b"{}", Write("main")),
        ("POST", "branches/main/rename", b"{}", Write("main")),
        ("DELETE", "branch_protections/main", b"", Write(None)),
        ("PATCH", "", b'{"default_branch": "mine"}', Write(None)),
        ("PATCH", "", b'{"description": "An app"}', None),
        ("POST", "issues/3/comments", b'{"body": "merge"}', None),
    ],
)
def test_rest(method, path, body, intent):
    assert of_rest(method, tidy(f"//x/../{path}/")[1:], fields_of(body, ""), is_github=False) == intent


def test_a_branch_in_the_query_does_not_show_where_a_write_goes():
    fields = fields_of(b'{"content": ""}', "branch=fix")
    assert of_rest("PUT", "contents/a", fields, is_github=False) == Write(None)


@pytest.mark.parametrize(
    ("query", "intent"),
    [
        (
            'mutation { mergePullRequest(input: {pullRequestId: "A", mergeMethod: REBASE}) { x } }',
            Merge("A", "rebase"),
        ),
        (
            "mutation mergePullRequest($id: ID!) { mergePullRequest(input: {pullRequestId: $id}) { x } }",
            Merge("B"),
        ),
        ("mutation { enqueuePullRequest(input: {pullRequestId: $id}) { x } }", Merge("B", is_automatic=True)),
        (
            "mutation { a: mergePullRequest(input: $in) { x } b: mergePullRequest(input: $in) { x } }",
            Write(None),
        ),
        ("mutation { createCommitOnBranch(input: {}) { x } }", Write(None)),
        (
            "mutation { mergePullRequest(input: $in) { x } "
            "closePullRequest(input: {pullRequestId: $id}) { x } }",
            Write(None),
        ),
        ('mutation { deleteBranchProtectionRule(input: {branchProtectionRuleId: "R"}) { x } }', Write(None)),
        ("query { mergePullRequest }", None),
    ],
)
def test_graphql(query, intent):
    assert of_graphql({"query": query, "variables": {"id": "B", "in": {"pullRequestId": "C"}}}) == intent


@pytest.mark.parametrize("start", [b"", b"0002", b"zzzz", b"-001", b"0065" + b"0" * 40])
def test_a_push_whose_list_of_refs_is_cut_or_damaged_is_not_read(start):
    with pytest.raises(ValueError):
        Push.parse(start)


@pytest.mark.parametrize(
    ("keys", "accounts", "is_safe"),
    [
        ({"may_push": True, "approvals": 1}, "a", False),
        ({"is_admin": True, "approvals": 1}, "a", False),
        ({}, "a", False),
        ({"approvals": 1}, "a", True),
        ({"approvals": 1}, "ab", False),
        ({"approvals": 1, "needs_code_owner": True}, "ab", True),
        ({"may_merge": False}, "ab", True),
    ],
)
def test_protection_holds_only_if_the_agents_accounts_together_cannot_merge(keys, accounts, is_safe):
    assert (Protection("main", **{"may_push": False} | keys).gap("a", set(accounts)) is None) == is_safe


@pytest.mark.parametrize(("bypass", "is_safe"), [("never", True), ("always", False)])
async def test_a_ruleset_counts_only_if_the_account_cannot_bypass_it(bypass, is_safe):
    class GitHub:
        is_github = True

        async def settings(self):
            return {"default_branch": "main", "permissions": {"admin": False, "push": True}}

        async def every(self, _path):
            wanted = {"required_approving_review_count": 1, "require_code_owner_review": False}
            return [{"type": "pull_request", "ruleset_id": 5, "parameters": wanted}]

        async def one(self, path):
            return {"rulesets/5": {"current_user_can_bypass": bypass}, "branches/main": {}}[path]

    assert ((await protection_of(GitHub())).gap("a", {"a"}) is None) == is_safe


def test_doctor_judges_gh_and_the_scopes():
    said = ("gh version 2.46.0 (2025)", "gh version 2.102.0", "sh: gh: not found")
    assert [judge_gh(text).status for text in said] == ["fault", "ok", "warning"]
    assert not list(judge_github_scopes({"repo", "read:org"}, is_private=True))
    assert [each.status for each in judge_github_scopes({"public_repo"}, is_private=True)] == [
        "fault",
        "warning",
    ]
