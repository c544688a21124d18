"""The life of a held change: asked about, tapped, and carried out.

Counsel makes an approved merge itself, and the forge refuses it if the head has moved. A push is too large
to keep, so a tap lets the same push through.
"""

import json
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Literal

from counsel.chat.interaction import Interaction
from counsel.core import clock, markup
from counsel.core.askers import UNKNOWN, Asker
from counsel.core.components import Pings
from counsel.core.errors import CounselError, Refused, Unavailable
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Json, Wake
from counsel.features.team.merges import cards
from counsel.features.team.merges.cards import PREFIX, Change
from counsel.features.team.merges.repositories import repositories
from counsel.forges.client import Forge, ForgeError
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, Acted

TIMER = "held-merge"
_EXPIRES_AFTER = 14 * DAY
_PUSH_WITHIN = DAY
_LOOK_EVERY = 60.0  # whether somebody has merged, closed or changed the pull request on the forge
_TRY_AGAIN_AFTER = 5.0
_KEEP_TRYING_FOR = 600.0
_MOST_OPEN = 25
_MOST_PINGED = 8


@dataclass(frozen=True)
class Held:
    id: str
    change: Change
    conversation: str
    chat_id: str
    asker: Json
    card: int  # its post
    question: str
    since: float  # in this state
    state: Literal["asked", "agreed", "ended", "allowed"] = "asked"
    by: str = ""  # the id of the person who agreed
    outcome: str = ""  # the card's last line, until the card shows it


class Holds:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def is_awaited_in(self, chat_id: str) -> bool:
        return any(held.chat_id == chat_id for held in self._open())

    def is_allowed(self, push: Change) -> bool:
        return any(
            held.state == "allowed"
            and held.change.identity == push.identity
            and clock.now() < held.since + _PUSH_WITHIN
            for held in self._all()
        )

    def hold(self, session: Session, change: Change) -> None:
        """Post a card, unless this very change has one."""
        runtime, waiting = self._runtime, self._open()
        same = (held for held in waiting if held.change.identity == change.identity)
        if any(held.state == "agreed" or held.change.method == change.method for held in same):
            return
        if len(waiting) >= _MOST_OPEN:
            raise CounselError(f"{_MOST_OPEN} merges and pushes wait for a tap. Have them answered first.")
        conversation, agent = runtime.conversations.get(session.key), runtime.config.agent
        turn = conversation.turn if conversation else None
        chat_id, asker = (turn.chat_id, turn.asker) if turn else (session.chat_id, UNKNOWN)
        # A card goes where approvers are. It says nothing of a private chat, not even who asked there.
        chat, is_private = runtime.audiences.chat(chat_id), session.audience.is_private
        is_seen = runtime.chat.is_on_server(chat_id) and not is_private and not (chat and chat.is_dm)
        place = agent.approvals_channel or (chat_id if is_seen else agent.home_channel)
        question = cards.question(change, "" if is_private or asker.id == UNKNOWN.id else asker.name)
        hold_id, (mentions, pings) = secrets.token_hex(8), self._approvers()
        with runtime.db.transaction():
            for held in waiting:
                if (held.change.url, held.change.number) == (change.url, change.number) and (
                    held.state == "asked" and held.conversation == session.key
                ):
                    self._end(held, "A newer request has taken its place.")
            card = runtime.delivery.notice(
                place, f"{mentions} {question}", components=cards.buttons(change, hold_id), pings=pings
            )
            held = Held(hold_id, change, session.key, chat_id, asker.to_json(), card, question, clock.now())
            self._save(held, _LOOK_EVERY)
        log("merge", f"Held the {change.summary}")

    async def clicked(self, click: Interaction) -> None:
        runtime = self._runtime
        hold_id, _, choice = click.argument.partition(":")
        if not runtime.config.is_approver(click.user_id, click.roles):
            raise CounselError("Only an approver can answer this.")
        if (held := self._get(hold_id)) is None or held.state != "asked":
            raise CounselError("This has been answered already, or has expired.")
        person, what = markup.person(click.user_id), held.change.summary
        with runtime.db.transaction():
            if choice != "yes":
                line = f"❌ Denied by {person}."
                self._end(held, line, f"An approver denied the {what}. Do not try another way.")
            elif held.change.number:
                line = f"✅ Approved by {person}."
                self._save(replace(held, state="agreed", by=click.user_id, since=clock.now()), 0)
            else:
                line = f"✅ Allowed by {person}."
                self._save(replace(held, state="allowed", since=clock.now()), _PUSH_WITHIN)
                self._wake(held, f"An approver allowed the {what}. Push exactly that commit now.")
            action, kind = (
                "approved" if choice == "yes" else "denied",
                "merge" if held.change.number else "push",
            )
            runtime.signals.emit(
                Acted(click.user_id, click.user_name, f"{action} a {kind}", what, held.chat_id)
            )
        await click.update(f"{NOTICE_MARK}{held.question}\n{line}")

    def access_lost(self, event: AccessLost) -> None:
        for held in self._open():
            if held.state == "asked" and held.asker["id"] == event.person_id:
                self._end(held, "Withdrawn, because whoever asked for it has lost access.")
                event.ended.append(f"a held {'merge' if held.change.number else 'push'}")

    async def fall_due(self, hold_id: str, _data: Json) -> None:
        if (held := self._get(hold_id)) is None:
            return
        if held.state in ("ended", "allowed"):
            await self._show_outcome(held)
            self._runtime.db.execute("DELETE FROM held_merges WHERE id = ?", hold_id)
        elif clock.now() > held.since + _EXPIRES_AFTER:
            self._end(held, "Nobody answered.", f"Nobody answered the card for the {held.change.summary}.")
        elif any(chunk.state == "refused" for chunk in self._runtime.outbox.of_post(held.card)):
            self._end(held, "", f"The card for the {held.change.summary} could not be posted. Tell an owner.")
        elif held.change.number:
            await self._follow_up(held)
        else:
            self._save(held, DAY)

    async def _follow_up(self, held: Held) -> None:
        """Merge if that is agreed. After a crash this runs again, and finds the pull request merged."""
        found = [each for each in repositories(self._runtime) if each.followed.url == held.change.url]
        if not found:
            self._end(
                held, "The repository is no longer followed.", f"The {held.change.summary} was dropped."
            )
            return
        try:
            async with found[0].forge(self._runtime) as forge:
                pull = await forge.one(f"pulls/{held.change.number}")
                if self._get(held.id) != held:
                    return  # a tap came meanwhile, and has set the timer anew
                if held.state == "agreed" and _is_as_shown(pull, held.change):
                    await _merge(forge, held.change)
                    pull = pull | {"merged": True}
        except ForgeError as error:
            if self._get(held.id) == held:
                self._after_a_failure(held, error)
        else:
            self._conclude(held, pull)

    def _conclude(self, held: Held, pull: Json) -> None:
        what = held.change.summary
        if pull.get("merged") and held.state == "agreed":
            self._end(
                held, f"✅ Merged. {markup.person(held.by)} approved it.", f"The {what} is approved and done."
            )
        elif pull["state"] != "open":
            how = "merged" if pull.get("merged") else "closed"
            self._end(
                held, f"It was {how} on the forge.", f"You waited for the {what}. It was {how} on the forge."
            )
        elif not _is_as_shown(pull, held.change):
            news = (
                f"The {what} was not made, because the pull request has changed. Check it, and merge again."
            )
            self._end(held, "Not merged: the pull request has changed since this card.", news)
        else:
            self._save(held, _LOOK_EVERY)

    def _after_a_failure(self, held: Held, error: ForgeError) -> None:
        runtime = self._runtime
        # Gitea says "try again later" while it looks for conflicts.
        may_pass = not error.is_final or "try again" in str(error).lower()
        if held.state == "asked":
            self._save(held, max(error.wait, _LOOK_EVERY))
        elif may_pass and clock.now() < held.since + _KEEP_TRYING_FOR:
            self._save(held, max(error.wait, _TRY_AGAIN_AFTER))
        else:
            self._ask_again(held, runtime.redactor.mask(str(error)))

    def _ask_again(self, held: Held, why: str) -> None:
        """Branch protection usually wants an approval on the forge too, so a tap can be repeated."""
        runtime = self._runtime
        again = replace(held, id=secrets.token_hex(8), state="asked", by="", since=clock.now())
        advice = f"{markup.person(held.by)} {why}\nApprove it on the forge and tap again, or merge it there."
        place = next((chunk.chat_id for chunk in runtime.outbox.of_post(held.card)), held.chat_id)
        with runtime.db.transaction():
            self._end(held, "Not merged yet.")
            card = runtime.delivery.notice(
                place,
                f"{advice}\n{held.question}",
                components=cards.buttons(held.change, again.id),
                pings=Pings([held.by], []),
            )
            self._save(replace(again, card=card), _LOOK_EVERY)

    def _end(self, held: Held, outcome: str, news: str = "") -> None:
        with self._runtime.db.transaction():
            self._save(replace(held, state="ended", outcome=outcome), 0)
            if news:
                self._wake(held, news)

    def _wake(self, held: Held, news: str) -> None:
        runtime = self._runtime
        if runtime.sessions.get(held.conversation) is None:
            return
        wake = Wake(
            *(f"{PREFIX}:{held.id}", held.chat_id, news, Source.APPROVAL),
            addressed=True,
            conversation=held.conversation,
            asker=Asker.from_json(held.asker),
        )
        runtime.submit(wake, "the outcome of a held merge or push")

    async def _show_outcome(self, held: Held) -> None:
        runtime = self._runtime
        for chunk in runtime.outbox.of_post(held.card) if held.outcome else ():
            if chunk.message_id:
                text = f"{NOTICE_MARK}{held.question}\n{held.outcome}"
                with suppress(Refused):
                    await runtime.chat.edit(chunk.chat_id, chunk.message_id, text, keep_buttons=False)
            elif chunk.state != "refused":
                raise Unavailable("The card has not been posted yet.")

    def _approvers(self) -> tuple[str, Pings]:
        config, directory = self._runtime.config, self._runtime.chat.directory
        ids = list(dict.fromkeys([*config.team.owners, *config.agent.approvers]))[:_MOST_PINGED]
        roles = [id_ for id_ in ids if directory.role(id_)]
        mentions = " ".join(markup.role(id_) if id_ in roles else markup.person(id_) for id_ in ids)
        return mentions, Pings([id_ for id_ in ids if id_ not in roles], roles)

    def _save(self, held: Held, look_again_in: float) -> None:
        runtime = self._runtime
        with runtime.db.transaction():
            runtime.db.execute("REPLACE INTO held_merges VALUES (?, ?)", held.id, json.dumps(asdict(held)))
            runtime.timers.set(TIMER, held.id, clock.now() + look_again_in)

    def _get(self, hold_id: str) -> Held | None:
        return next((held for held in self._all() if held.id == hold_id), None)

    def _open(self) -> list[Held]:
        return [held for held in self._all() if held.state in ("asked", "agreed")]

    def _all(self) -> list[Held]:
        records = (json.loads(record) for (record,) in self._runtime.db.all("SELECT record FROM held_merges"))
        return [Held(**record | {"change": Change(**record["change"])}) for record in records]


def _is_as_shown(pull: Json, change: Change) -> bool:
    now = (pull["state"], pull["head"]["sha"], pull["base"]["ref"])
    return now == ("open", change.commit, change.branch)


async def _merge(forge: Forge, change: Change) -> None:
    fields: Json
    if forge.is_github:
        fields = {"sha": change.commit, "merge_method": change.method}
        fields |= {"commit_title": change.commit_title, "commit_message": change.commit_message}
    else:
        fields = {"head_commit_id": change.commit, "Do": change.method}
        fields |= {"MergeTitleField": change.commit_title, "MergeMessageField": change.commit_message}
        fields |= {"delete_branch_after_merge": change.deletes_branch}
    given = {name: value for name, value in fields.items() if value}
    await forge.send("PUT" if forge.is_github else "POST", f"pulls/{change.number}/merge", given)
