"""Takes an agent's proposal for a skill to the owners, and installs it when one of them approves."""

import json
import secrets
import sqlite3
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from counsel.chat.interaction import Interaction
from counsel.control.records import SkillProposal, Skills
from counsel.core import clock
from counsel.core.askers import OPERATOR
from counsel.core.audiences import TEAM
from counsel.core.components import Button, Pings, rows
from counsel.core.errors import CounselError, Refused
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.log import log
from counsel.core.splitting import fit
from counsel.core.types import Json
from counsel.features.team.skills import contents, folders
from counsel.features.team.skills.cards import Proposal, card
from counsel.features.team.skills.contents import Files
from counsel.features.team.skills.library import Library, Outdated, Skill
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted
from counsel.runtime.tools import Caller
from counsel.store.outbox import Chunk

BUTTON = "skill"
MARK_TIMER = "skill_card"
_MOST_OPEN = 10


class Proposals:
    def __init__(self, runtime: Runtime, library: Library) -> None:
        self._runtime = runtime
        self._library = library

    def propose_skill(
        self,
        caller: Caller,
        name: str,
        why: Annotated[str, Field(min_length=1, max_length=300)],
        text: str | None = None,
        scope: Literal["self", "team"] = "self",
        files: dict[str, str] | None = None,
    ) -> str:
        """Propose a skill, or a change to one, to keep a procedure that you worked out and will need again.

        An owner reads it and decides; do not wait for that. There is no other way to change a skill.
        name: such as rotate-logs. why: one line for the owner.
        text: the whole SKILL.md, which begins with `description: when to use it` between two lines of ---.
        files: more of its files, by path. Those left out stay as they are, and an empty one is deleted.
        """
        caller.require_listed()
        skill = Skill(contents.checked_name(name), self._runtime.config.name if scope == "self" else None)
        based_on, current = self._library.latest_number(skill), self._in_use(skill)
        changes = (files or {}) | ({} if text is None else {contents.MAIN: text})
        wanted = contents.proposed(current, name, changes)
        if wanted == current:
            raise CounselError(f"{name} says that already. There is nothing to propose.")
        proposal = Proposal(
            id=secrets.token_hex(4),
            skill=skill,
            based_on=based_on,
            files=wanted,
            diff=contents.diff(current, wanted),
            is_new=not current,
            why=" ".join(self._runtime.redactor.mask(why).encode(errors="replace").decode().split()),
            conversation=caller.session.key,
            created_at=clock.now(),
        )
        # A post masks secrets, and the owner would then approve something else than they read.
        if self._runtime.redactor.mask(proposal.shown) != proposal.shown:
            raise CounselError("It holds what looks like a secret. Name an environment variable instead.")
        action = f"propose the skill {name} to the owners, for every chat"
        self._runtime.sharing.require(caller, TEAM, action, f"{proposal.why}\n\n{proposal.shown}")
        chat_id = self._open(proposal)
        return f"The owners are asked in chat {chat_id}. It is installed if one approves. You will be told."

    def listing(self) -> Skills:
        """The skills that this agent has, and its open proposals."""
        mine = (skill for skill in self._library.skills() if skill.agent in (None, self._runtime.config.name))
        pending: list[SkillProposal] = [
            {
                "id": proposal.id,
                "name": proposal.skill.name,
                "scope": "self" if proposal.skill.agent else "team",
                "is_new": proposal.is_new,
                "why": proposal.why,
                "diff": proposal.shown,
                "runs_unasked": contents.runs_unasked(proposal.files),
                "since": proposal.created_at,
                "link": self._link(proposal),
            }
            for proposal in self._all()
        ]
        return {"installed": list(filter(None, map(self._library.describe, mine))), "pending": pending}

    def answer(self, proposal_id: str, answer: str, by: str = "an operator", by_id: str = "") -> str:
        """`answer` is approve or reject. Returns the outcome, in words."""
        if answer not in ("approve", "reject"):
            raise CounselError("Answer a proposal with approve or reject.")
        proposal = self._open_with(proposal_id)
        outcome = self._carry_out(proposal, answer, by)
        action = "approved a skill" if answer == "approve" else "rejected a skill"
        self._runtime.signals.emit(Acted(by_id or OPERATOR.id, by, action, proposal.skill.name))
        return outcome

    def _carry_out(self, proposal: Proposal, answer: str, by: str) -> str:
        if answer == "reject":
            return self._close(proposal, f"⛔ Rejected by {by}.")
        origin = f"proposed by {self._runtime.config.name}: {proposal.why}"
        try:
            self._library.install(
                proposal.skill, proposal.files, after=proposal.based_on, origin=origin, by=by
            )
        except Outdated as error:
            # The same files are there if the launcher died between installing them and closing this.
            if self._library.files(proposal.skill) != proposal.files:
                return self._close(proposal, f"⛔ {error} It must be proposed again.")
        except OSError as error:
            raise CounselError(f"It cannot be saved in {self._library.root}: {error.strerror}.") from None
        return self._close(proposal, f"✅ Approved by {by}. It is live from the next turn.")

    async def clicked(self, click: Interaction) -> None:
        proposal_id, _, answer = click.argument.partition(":")
        _, attached = card(self._open_with(proposal_id), self._runtime.config.team.owner_mentions)
        if answer == "approve" and attached and not click.message_has_files:
            raise CounselError(
                f"{self._runtime.config.team.platform_name} did not take its text, "
                f"so read it first with: counselctl skills show {proposal_id}"
            )
        outcome = self.answer(proposal_id, answer, click.user_name, click.user_id)
        with suppress(CounselError):  # the timer marks the card in any case
            await click.update(self._marked(proposal_id, outcome))

    async def mark_card(self, proposal_id: str, data: Json) -> None:
        """Put the outcome in place of the buttons. It runs from a timer, so it outlasts an outage."""
        if post_id := self._runtime.outbox.with_key(f"{BUTTON}:{proposal_id}"):
            await self._runtime.delivery.wait(post_id)
        if (chunk := self._card_of(proposal_id)) and chunk.message_id:
            content = self._marked(proposal_id, data["outcome"])
            with suppress(Refused):
                await self._runtime.chat.edit(chunk.chat_id, chunk.message_id, content, keep_buttons=False)

    def _in_use(self, skill: Skill) -> Files:
        """What the proposal would take the place of: its own last version, the team's, or the operator's."""
        config = self._runtime.config
        if files := self._library.files(skill) or self._library.files(Skill(skill.name)):
            return files
        is_operators = skill.name in config.agent.skills
        return folders.read(config.paths.config / "skills" / skill.name) if is_operators else {}

    def _open(self, proposal: Proposal) -> str:
        runtime, skill = self._runtime, proposal.skill
        waiting = self._all()
        replaced = [other for other in waiting if other.skill == skill]
        if len(waiting) - len(replaced) >= _MOST_OPEN:
            raise CounselError(
                f"{_MOST_OPEN} proposals wait for an owner. Propose it once they are answered."
            )
        owners = runtime.config.team.owners
        chat_id = runtime.config.agent.approvals_channel or runtime.config.agent.home_channel
        text, attached = card(proposal, runtime.config.team.owner_mentions)
        key = f"{BUTTON}:{proposal.id}"
        buttons = rows(Button("Approve", f"{key}:approve", "success"), Button("Reject", f"{key}:reject"))
        with runtime.db.transaction():
            for other in replaced:
                self._close(other, "Replaced by a newer proposal.", is_news=False)
            runtime.db.execute(
                "INSERT INTO skill_proposals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(proposal.id, skill.name, skill.agent, proposal.based_on),
                *(json.dumps(contents.pack(proposal.files)), proposal.diff, proposal.is_new),
                *(proposal.why, proposal.conversation, proposal.created_at),
            )
            runtime.delivery.notice(
                chat_id, text, files=attached, components=buttons, key=key, pings=Pings(owners)
            )
        return chat_id

    def _close(self, proposal: Proposal, outcome: str, *, is_news: bool = True) -> str:
        runtime, name = self._runtime, proposal.skill.name
        with runtime.db.transaction():
            runtime.db.execute("DELETE FROM skill_proposals WHERE id = ?", proposal.id)
            runtime.timers.set(MARK_TIMER, proposal.id, clock.now(), {"outcome": outcome})
            if is_news:
                session = runtime.sessions.get(proposal.conversation or "") or runtime.sessions.for_operator()
                runtime.notes.add(f"Your proposal for the skill {name}: {outcome}", session.key)
        log("skill", f"The proposal for the skill {name}: {outcome}")
        return outcome

    def _all(self) -> list[Proposal]:
        return list(map(_from_row, self._runtime.db.all("SELECT * FROM skill_proposals ORDER BY rowid")))

    def _open_with(self, proposal_id: str) -> Proposal:
        if row := self._runtime.db.one("SELECT * FROM skill_proposals WHERE id = ?", proposal_id):
            return _from_row(row)
        raise CounselError("That proposal has been answered or replaced already. See: counselctl skills")

    def _card_of(self, proposal_id: str) -> Chunk | None:
        outbox = self._runtime.outbox
        post_id = outbox.with_key(f"{BUTTON}:{proposal_id}")
        return outbox.of_post(post_id)[-1] if post_id else None

    def _marked(self, proposal_id: str, outcome: str) -> str | None:
        """None leaves the text as it is, for a card that is older than the outbox remembers."""
        chunk = self._card_of(proposal_id)
        return fit(f"{chunk.text}\n{outcome}", MESSAGE_UNITS) if chunk else None

    def _link(self, proposal: Proposal) -> str | None:
        chunk = self._card_of(proposal.id)
        if not (chunk and chunk.message_id):
            return None
        return self._runtime.chat.link(chunk.chat_id, chunk.message_id)


def _from_row(row: sqlite3.Row) -> Proposal:
    return Proposal(
        id=row["id"],
        skill=Skill(row["name"], row["agent"]),
        based_on=row["based_on"],
        files=contents.unpack(json.loads(row["files"])),
        diff=row["diff"],
        is_new=bool(row["is_new"]),
        why=row["why"],
        conversation=row["conversation"],
        created_at=row["created_at"],
    )
