"""A change to a default branch, and the card that asks about it."""

from dataclasses import dataclass

from counsel.core.components import Button, Row, rows
from counsel.core.envelope import shorten
from counsel.core.quoting import visible

PREFIX = "merge"


@dataclass(frozen=True)
class Change:
    url: str  # the repository's
    branch: str
    commit: str
    title: str
    link: str  # where a person can read it; empty for a commit that the forge does not have

    replaces: str = ""  # for a push: the commit that the branch is at

    number: int = 0  # for a merge: the pull request's
    method: str = ""
    commit_title: str = ""
    commit_message: str = ""
    deletes_branch: bool = False

    @property
    def identity(self) -> tuple[object, ...]:
        """What a tap agrees to."""
        return self.url, self.branch, self.commit, self.replaces, self.number

    @property
    def repository(self) -> str:
        return "/".join(self.url.split("/")[-2:])

    @property
    def summary(self) -> str:
        """It has no text that a stranger wrote, so the model may be told it as Counsel's own word."""
        what = f"merge of pull request {self.number}" if self.number else "push"
        return f"{what} to {self.branch} of {self.repository}, at commit {self.commit}"


def question(change: Change, asker_name: str) -> str:
    target = f"{_code(change.branch)} of {_code(change.repository)}"
    if change.number:
        lines = [f"May I merge pull request {change.number} into {target}?", _code(change.title)]
        lines.append(f"Commit `{change.commit}`, by {_code(change.method)}")
    else:
        lines = [f"May I push straight to {target}?", _code(change.title)]
        lines.append(f"Commit `{change.commit}`, in place of `{change.replaces[:12]}`")
    lines.append(
        f"<{change.link}>" if change.link else "**The forge does not have this commit to show you.**"
    )
    lines.append(f"-# Asked by {_code(asker_name)}" if asker_name else "")
    return "\n".join(filter(None, lines))


def buttons(change: Change, hold_id: str) -> tuple[Row, ...]:
    return rows(
        Button("Merge" if change.number else "Allow push", f"{PREFIX}:{hold_id}:yes", "success"),
        Button("Deny", f"{PREFIX}:{hold_id}:no", "danger"),
    )


def _code(text: str) -> str:
    return text and f"`{shorten(' '.join(visible(text).replace('`', 'ˋ').split()), 150)}`"
