"""A proposal, and the post that shows it to the owners. Nothing here does I/O."""

from dataclasses import dataclass

from counsel.core.splitting import units
from counsel.core.types import Upload
from counsel.features.team.skills import contents
from counsel.features.team.skills.contents import Files
from counsel.features.team.skills.library import Skill

_LONGEST_CARD = 1800  # leaves room for the outcome
_WARNING = "⚠️ It has hooks, commands or `allowed-tools`, which Claude Code acts on without asking."


@dataclass(frozen=True)
class Proposal:
    id: str
    skill: Skill
    based_on: int
    files: Files
    diff: str
    is_new: bool
    why: str
    conversation: str | None
    created_at: float

    @property
    def shown(self) -> str:
        """All that an owner must read: the whole text of a new skill, or else the diff."""
        return contents.whole_text(self.files) if self.is_new else self.diff


def card(proposal: Proposal, owners: str) -> tuple[str, tuple[Upload, ...]]:
    """Nothing is cut. What does not fit, or could break out of a code block, is attached."""
    skill = proposal.skill
    what = "a new skill," if proposal.is_new else "a change to the skill"
    lines = [
        f"{owners} I propose {what} `{skill.name}`, for {'myself' if skill.agent else 'the whole team'}."
    ]
    lines += [f"> {proposal.why}", *([_WARNING] if contents.runs_unasked(proposal.files) else [])]
    ending = "md" if proposal.is_new else "diff"
    inline = "\n".join([*lines, f"```{ending}\n{proposal.shown}\n```"])
    if units(inline) <= _LONGEST_CARD and "```" not in proposal.shown:
        return inline, ()
    lines.append(f"Read the attached {'text' if proposal.is_new else 'diff'} before you answer.")
    return "\n".join(lines), (Upload(f"{skill.name}.{ending}", proposal.shown.encode()),)
