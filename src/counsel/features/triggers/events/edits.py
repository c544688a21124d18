"""Whether a stranger has changed an issue since a maintainer handed it over."""

import re
from collections.abc import Awaitable, Callable

from counsel.core.payloads import text_at, values_at
from counsel.core.types import Json
from counsel.forges.client import Forge, ForgeError, time_of

Trusts = Callable[[str], Awaitable[bool]]

_LAST_EDIT = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) { ... on Comment { lastEditedAt editor { login } } }
  }
}"""
_GITEA_EDIT = re.compile(r'<strong>([^<]*)</strong>.*?datetime="([^"]+)"', re.DOTALL)
_LABELLING_TAKES = 1.0  # a forge can date the issue a second later than the step


def actor_of(step: Json) -> str:
    return text_at(step, "assigner.login", "review_requester.login", "actor.login", "user.login")


def kind_of(step: Json) -> str:
    """GitHub names a step of an issue's history by `event`, and Gitea by `type`."""
    return text_at(step, "event", "type")


async def is_changed_since(forge: Forge, issue: Json, steps: list[Json], given: Json, trusts: Trusts) -> bool:
    """Only an issue's author and the repository's writers can edit it. In doubt, it counts as changed."""
    if await trusts(text_at(issue, "user.login")):
        return False
    for step in steps[steps.index(given) :]:
        if kind_of(step) in ("renamed", "change_title") and not await trusts(actor_of(step)):
            return True
    given_at = time_of(given["created_at"])
    try:
        editor, edited_at = await _last_edit(forge, issue)
    except ForgeError as error:
        if not error.is_final:
            raise
        return time_of(issue.get("updated_at") or given["created_at"]) > given_at + _LABELLING_TAKES
    return edited_at >= given_at and not await trusts(editor)


async def _last_edit(forge: Forge, issue: Json) -> tuple[str, float]:
    """Return who last changed the text, and when. Neither REST API tells."""
    if forge.is_github:
        owner, name = forge.repository.split("/")
        answer = await forge.graphql(_LAST_EDIT, owner=owner, name=name, number=issue["number"])
        found = answer["repository"]["issueOrPullRequest"]
        return text_at(found, "editor.login"), time_of(found["lastEditedAt"]) if found[
            "lastEditedAt"
        ] else 0.0
    # Gitea's menu of edits, newest first. It takes no token, so it answers only for a public repository.
    history = await forge.web_page(f"issues/{issue['number']}/content-history/list?comment_id=0")
    if not (newest := next(values_at(history, "results.name"), None)) and "results" in history:
        return "", 0.0
    if not (edit := _GITEA_EDIT.search(str(newest))):
        raise ForgeError("The list of edits was not understood.", 400)
    return edit[1], time_of(edit[2])
