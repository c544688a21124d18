"""Says what a request of the shell would do to a repository. It reads the request, and asks nobody."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from counsel.core.types import Json

_MERGE = re.compile(r"pulls/\+?(\d+)/merge(-async)?")
_UPDATE = re.compile(r"pulls/\+?(\d+)/update(-branch)?")
_COMMITS = re.compile(r"contents(/.*)?|diffpatch|merge-upstream|sync_fork(/.*)?")
_MOVES = re.compile(r"git/refs/heads/(.+)|branches/(.+?)(/rename|/protection(/.*)?)?")
_RULES = re.compile(r"(branch_protections|rulesets)(/.*)?")
_TEXTS = re.compile(
    r"issues|pulls|pulls/\d+|issues/\d+/comments|issues/comments/\d+|pulls/\d+/reviews(/\d+)?"
)
_REMARKS = re.compile(r"pulls/\d+/comments(/\d+/replies)?")
_NAMES_A_BRANCH = ("branch", "new_branch", "base")
_VERDICTS = ("APPROVE", "APPROVED", "REQUEST_CHANGES")
_MUTATION = re.compile(
    r"\b(mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|updatePullRequestBranch"
    r"|mergeBranch|createCommitOnBranch|updateRefs?|deleteRef"
    r"|(?:update|delete)(?:BranchProtectionRule|RepositoryRuleset))\b"
)
_WRITES_TEXT = re.compile(r"\b(addComment|addPullRequestReview|(create|update)PullRequest|createIssue)\b")
_ARGUMENT = re.compile(r'(\w+)\s*:\s*(?:\$(\w+)|("(?:[^"\\]|\\.)*")|(\w+))')


@dataclass(frozen=True)
class Merge:
    pull: int | str  # its number, or its id in GitHub's GraphQL API
    method: str = "merge"
    title: str = ""
    message: str = ""
    commit: str = ""  # that the caller expects at its head
    deletes_branch: bool = False
    is_automatic: bool = False  # it is to happen later, with whatever is pushed until then
    takes_its_stack: bool = False  # GitHub also merges the pull requests that it is stacked on


@dataclass(frozen=True)
class UpdatePull:
    """Merges the base into the head, which can be the default branch."""

    pull: int | str


@dataclass(frozen=True)
class Write:
    """Changes a branch or its protection, with no commit that a card could name."""

    branch: str | None  # None for the default branch, and if the request does not show which


Intent = Merge | UpdatePull | Write


def tidy(path: str) -> str:
    """The decoded path as a forge routes it."""
    return posixpath.normpath(f"/{path.lstrip('/')}")


def json_object(body: bytes) -> Json | None:
    with suppress(ValueError, RecursionError):
        return found if isinstance(found := json.loads(body), dict) else None
    return None


def fields_of(body: bytes, query: str) -> Json:
    """Gitea also takes a form or a query, and names in any case.

    A forge may ignore a branch in the query and write to the default one, so such a request names none.
    """
    found = json_object(body) or dict(parse_qsl(body.decode(errors="replace")))
    in_query = {name.lower(): value for name, value in parse_qsl(query)}
    fields = in_query | {name.lower(): value for name, value in found.items()}
    return fields if in_query.keys().isdisjoint(_NAMES_A_BRANCH) else fields | dict.fromkeys(_NAMES_A_BRANCH)


def matters(path: str) -> bool:
    """Whether a request's body is worth reading. `path` is what follows `repos/OWNER/NAME/`."""
    patterns = (_MERGE, _UPDATE, _COMMITS, _MOVES, _RULES, _TEXTS, _REMARKS)
    return path in ("", "merges") or any(pattern.fullmatch(path) for pattern in patterns)


def of_rest(method: str, path: str, fields: Json, *, is_github: bool) -> Intent | None:
    def text(*names: str) -> str:
        return next((str(fields[name]) for name in names if fields.get(name)), "")

    if (found := _MERGE.fullmatch(path)) and method != "DELETE":  # which cancels an automatic merge
        return Merge(
            int(found[1]),
            text("do", "merge_method") or "merge",
            text("mergetitlefield", "commit_title"),
            text("mergemessagefield", "commit_message"),
            text("head_commit_id", "sha"),
            deletes_branch=text("delete_branch_after_merge").lower() in ("true", "1", "on"),
            is_automatic=text("merge_when_checks_succeed").lower() in ("true", "1", "on"),
            takes_its_stack=bool(found[2]),
        )
    if found := _UPDATE.fullmatch(path):
        return UpdatePull(int(found[1]))
    if _COMMITS.fullmatch(path):
        branch = text("branch") if is_github else text("new_branch", "branch")
        return Write(_short(branch) or None)
    if path == "merges":
        return Write(_short(text("base")) or None)
    if found := _MOVES.fullmatch(path):
        return Write(found[1] or found[2])
    if _RULES.fullmatch(path) or (not path and (method == "DELETE" or text("default_branch", "name"))):
        return Write(None)
    return None


def of_graphql(request: Json) -> Intent | None:
    query, variables = str(request.get("query", "")), request.get("variables")
    names = _MUTATION.findall(query) if re.search(r"\bmutation\b", query) else []
    if not names:
        return None
    given = _arguments(query, variables if isinstance(variables, dict) else {})
    if len(set(names)) > 1 or not (pull := str(given.get("pullRequestId") or "")):
        return Write(None)
    # A caller may name its operation after the mutation, which then stands twice.
    if len(re.findall(rf"\b{names[0]}\b", re.sub(r"\bmutation\s+\w+", "", query))) > 1:
        return Write(None)
    if names[0] == "updatePullRequestBranch":
        return UpdatePull(pull)
    return Merge(
        pull,
        str(given.get("mergeMethod") or "merge").lower(),
        title=str(given.get("commitHeadline") or ""),
        message=str(given.get("commitBody") or ""),
        commit=str(given.get("expectedHeadOid") or ""),
        is_automatic=names[0] != "mergePullRequest",
    )


def _arguments(query: str, variables: Json) -> Json:
    """Those of a mutation, whether they are written out, single variables, or one variable for all.

    There are none if the query names several pull requests, since they could be another mutation's.
    """
    given: dict[str, Any] = {}
    pulls: set[str] = set()
    for name, variable, quoted, word in _ARGUMENT.findall(query.partition("{")[2]):
        value = variables.get(variable) if variable else word
        if quoted:
            with suppress(ValueError):
                value = json.loads(quoted)
        given |= value if isinstance(value, dict) else {name: value}
        if "pullRequestId" in given:
            pulls.add(str(given["pullRequestId"]))
    return given if len(pulls) == 1 else {}


def rest_text(path: str, request: Json) -> Json | None:
    """Return the part of the request whose `body` people will read as the agent's words."""
    return _with_text(request) if _TEXTS.fullmatch(path) or _REMARKS.fullmatch(path) else None


def graphql_text(request: Json) -> Json | None:
    """The same for GraphQL, as `gh` sends it."""
    variables = request.get("variables")
    is_text = _WRITES_TEXT.search(str(request.get("query"))) and isinstance(variables, dict)
    return _with_text(request["variables"].get("input", variables)) if is_text else None


def _with_text(part: object) -> Json | None:
    """No account can give a verdict on its own pull request, so a verdict's author is never in doubt."""
    if not isinstance(part, dict) or part.get("event") in _VERDICTS:
        return None
    is_new_text = "head" in part or "headRefName" in part or "comments" in part  # these need no `body`
    return part if isinstance(part.get("body"), str) or (is_new_text and part.get("body") is None) else None


def _short(branch: str) -> str:
    return branch.removeprefix("refs/").removeprefix("heads/")
