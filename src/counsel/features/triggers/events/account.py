"""The agent's account on a forge, which teammates may share. Each piece of news is for one of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from counsel.core.payloads import text_at
from counsel.core.types import Json
from counsel.forges.followers import Follower
from counsel.forges.signatures import signer_of

_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|^ {0,3}>[^\n]*", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Account:
    login: str
    agent: str
    label: str
    sharers: Sequence[Follower] = ()  # teammates on this host that follow the repository as this account

    def signer(self, item: Json) -> str | None:
        """Return which agent wrote an issue or a comment with this account, if it says so."""
        return signer_of(text_at(item, "body")) if self._is_author(item) else None

    def has_written(self, item: Json) -> bool:
        """An unsigned text of the account counts too, so that no agent ever answers itself."""
        return self._is_author(item) and self.signer(item) in (None, self.agent)

    def is_a_teammates(self, item: Json) -> bool:
        return self._is_author(item) and not self.has_written(item)

    def is_labelled(self, issue: Json) -> bool:
        return self.label.lower() in _names(issue.get("labels"), "name")

    def is_assigned(self, issue: Json) -> bool:
        return self.login.lower() in _names(issue.get("assignees"), "login") and self._answers_for(issue)

    def is_asked_to_review(self, pull: Json) -> bool:
        is_asked = self.login.lower() in _names(pull.get("requested_reviewers"), "login")
        return is_asked and self._first("reviewer", "lead") == self.agent

    def is_mentioned(self, text: str, issue: Json) -> bool:
        """`@ACCOUNT NAME` picks one of the agents that share the account."""
        mention = rf"(?<![\w/.-])@{re.escape(self.login)}(?![\w-]|[./]\w)[ ,:]*([\w-]*)"
        for word in re.findall(mention, _QUOTED.sub("", text), re.IGNORECASE):
            if word.lower() in self._agents:
                if word.lower() == self.agent:
                    return True
            elif self._answers_for(issue):
                return True
        return False

    def _answers_for(self, issue: Json) -> bool:
        """What is addressed to the account goes to the agent that has the issue, or else to the lead."""
        if self.is_labelled(issue):
            return True
        if not _names(issue.get("labels"), "name").isdisjoint(each.label.lower() for each in self.sharers):
            return False
        owner = self.signer(issue) if issue.get("pull_request") else None
        return self._first(owner, "lead") == self.agent

    def _first(self, *preferred: str | None) -> str:
        return next((name for name in preferred if name and name in self._agents), min(self._agents))

    @property
    def _agents(self) -> set[str]:
        return {self.agent, *(sharer.agent for sharer in self.sharers)}

    def _is_author(self, item: Json) -> bool:
        return text_at(item, "user.login") == self.login


def _names(items: list[Json] | None, field: str) -> set[str]:
    return {text_at(item, field).lower() for item in items or ()}
