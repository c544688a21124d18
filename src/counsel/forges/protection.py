"""Whether the agents' accounts, with no person, could change a repository's default branch."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from counsel.core.payloads import values_at
from counsel.core.types import Json
from counsel.forges.client import Forge, ForgeError

# The REST API shows a classic rule only to admins. This shows any account the rules that bind it.
_CLASSIC_RULE = """query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) {
  defaultBranchRef { refUpdateRule { requiredApprovingReviewCount requiresCodeOwnerReviews viewerCanPush } }
} }"""


@dataclass(frozen=True)
class Protection:
    """As it binds one account."""

    branch: str
    is_admin: bool = False
    may_push: bool = True
    may_merge: bool = True
    approvals: int = 0
    needs_code_owner: bool = False

    def gap(self, login: str, accounts: Collection[str]) -> str | None:
        """Say how the agents could get past it. `accounts` are all of theirs, `login` included."""
        if self.is_admin:
            return f"{login} is an admin of the repository, so it can lift the protection of {self.branch}"
        if self.may_push:
            return f"{login} may push to {self.branch}"
        if not self.may_merge or self.needs_code_owner or self.approvals >= len(accounts):
            return None  # an author cannot approve, so the agents have one approval too few
        if not self.approvals:
            return f"{login} may merge into {self.branch} with no approval"
        return f"the agents' accounts ({', '.join(sorted(accounts))}) can approve for each other, and merge"


async def protection_of(forge: Forge) -> Protection:
    settings = await forge.settings()
    branch, rights = settings["default_branch"], settings.get("permissions") or {}
    if rights.get("admin"):
        return Protection(branch, is_admin=True)
    if not rights.get("push", True):
        return Protection(branch, may_push=False, may_merge=False)
    if forge.is_github:
        return await _on_github(forge, branch)
    found = await forge.one(f"branches/{quote(branch)}")
    return Protection(
        branch,
        may_push=found["user_can_push"],
        may_merge=found["user_can_merge"],
        approvals=found["required_approvals"],
    )


async def _on_github(forge: Forge, branch: str) -> Protection:
    """Rulesets and a classic rule add up."""
    reviews, may_update = [], True
    for rule in await _binding_rules(forge, branch):
        may_update &= rule["type"] != "update"
        if rule["type"] == "pull_request":
            wanted = rule["parameters"]
            reviews.append((wanted["required_approving_review_count"], wanted["require_code_owner_review"]))
    if (await forge.one(f"branches/{quote(branch)}")).get("protected"):
        owner, name = forge.repository.split("/")
        answer = await forge.graphql(_CLASSIC_RULE, owner=owner, name=name)
        for classic in filter(None, values_at(answer, "repository.defaultBranchRef.refUpdateRule")):
            may_update &= classic["viewerCanPush"]
            if count := classic["requiredApprovingReviewCount"]:
                reviews.append((count, classic["requiresCodeOwnerReviews"]))
    return Protection(
        branch,
        may_push=may_update and not reviews,
        may_merge=may_update,
        approvals=max((count for count, _ in reviews), default=0),
        needs_code_owner=any(by_owner for _, by_owner in reviews) and await _has_code_owners(forge),
    )


async def _binding_rules(forge: Forge, branch: str) -> list[Json]:
    try:
        rules = await forge.every(f"rules/branches/{quote(branch)}")
    except ForgeError as error:
        if not error.is_final:
            raise
        return []  # a private repository on the free plan has no rulesets
    binding = []
    for rule in rules:
        if rule["type"] in ("update", "pull_request"):
            ruleset = await forge.one(f"rulesets/{rule['ruleset_id']}")
            binding += [rule] * (ruleset.get("current_user_can_bypass", "never") == "never")
    return binding


async def _has_code_owners(forge: Forge) -> bool:
    """Without the file, or with a faulty line in it, that rule asks for nothing."""
    with suppress(ForgeError):
        return not (await forge.one("codeowners/errors"))["errors"]
    return False
