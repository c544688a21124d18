"""Tells the model of each refusal, asks the owners once for each host, and takes their answers.

A host's name is text too. One that a private chat asked for is shown only there, if an owner can see it.
"""

import asyncio
import sqlite3

from counsel.chat.interaction import Interaction
from counsel.claude.hooks import added_context
from counsel.core import clock, markup
from counsel.core.askers import OPERATOR, UNKNOWN, Asker, Powers
from counsel.core.audiences import HIDDEN
from counsel.core.components import Button, rows
from counsel.core.errors import CounselError
from counsel.core.hosts import Destination, HostRule, as_address
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Json, Wake
from counsel.features.sandbox.network.hosts import ANSWERS, ONCE_SECONDS, Answer, Hosts
from counsel.proxy.policy import Reason
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, HostRefused, Slept
from counsel.runtime.turn import CallSite

PREFIX = "network"
_OPEN_CARDS_AN_HOUR = 5  # one web page can ask for a hundred hosts
_MOST_TOLD = 10
_FOLD_SECONDS = 2
_ASK_AGAIN_AFTER = 24 * 3600
_OUTCOMES = {
    "once": f"allowed it for {ONCE_SECONDS // 60} minutes",
    "always": "allowed it from now on",
    "deny": "denied it",
    "forget": "withdrew the question",
}


class Refusals:
    def __init__(self, runtime: Runtime, hosts: Hosts) -> None:
        self._runtime = runtime
        self._hosts = hosts
        self._untold: dict[str, dict[Destination, str]] = {}  # by conversation
        self._outdated_cards: set[int] = set()

    def record(self, session: Session, destination: Destination, reason: Reason | None) -> None:
        row = self._hosts.count(destination, reason)
        if reason is None:
            return
        if row["refused"] == 1:
            log(
                "network",
                f"Refused {HIDDEN if session.audience.is_private else destination}, because {reason.words}",
            )
        what_next = self._ask(session, row, reason)
        self._runtime.signals.emit(HostRefused())
        if len(untold := self._untold.setdefault(session.key, {})) < _MOST_TOLD:
            untold[destination] = f"Counsel refused {destination}, because {reason.words}. {what_next}"

    def forget_untold(self, event: Slept) -> None:
        self._untold.pop(event.conversation, None)

    async def tell_model(self, site: CallSite, event: Json) -> Json | None:
        """Most programs show only the status of a proxy's answer, and not its reason."""
        untold = self._untold.pop(site.conversation, {})
        text = "\n".join([*untold.values(), "Do not look for a way round it."])
        return added_context(event, text) if untold else None

    async def clicked(self, click: Interaction) -> None:
        answer, _, row_id = click.argument.partition(":")
        row = self._hosts.by_id(row_id)
        if row is None or row["answer"] != "asked" or answer not in ANSWERS:
            raise CounselError("That has been answered. See `counselctl network` on the server.")
        self._record_answer(row, answer, click.user_id, click.user_name)
        await click.update(self._settle(row, answer, markup.person(click.user_id)))

    def answer(
        self, host: str, answer: Answer, port: int | None = None, by: str = "The operator", by_id: str = ""
    ) -> list[str]:
        """For the control socket. `host` may end in its port. Returns the destinations that were answered."""
        if answer not in ANSWERS:
            raise CounselError(f"The answer must be one of: {', '.join(ANSWERS)}.")
        try:
            port = port or HostRule.parse(host).port
            name = host if as_address(host) else Destination.parse(host.strip(), 1).host
        except ValueError:
            raise CounselError("Give a host as `counselctl network` shows it, like pypi.org:443.") from None
        found = [row for row in self._hosts.named(name, port) if row["reason"] != Reason.LINK_LOCAL]
        if not found:
            raise CounselError(f"No refusal of {host} can be answered. Put it under `network.allow` instead.")
        for row in found:
            self._record_answer(row, answer, by_id or OPERATOR.id, by)
            text = self._settle(row, answer, by)
            if row["answer"] == "asked":
                self._runtime.jobs.background(self._edit(row["card"], text, keep_buttons=False))
        return [str(_destination(row)) for row in found]

    def _record_answer(self, row: sqlite3.Row, answer: Answer, by_id: str, by: str) -> None:
        action = "allowed a host" if answer in ("once", "always") else "denied a host"
        detail = f"{_destination(row)}: {answer}"
        self._runtime.signals.emit(Acted(by_id, by, action, detail, row["chat_id"] or ""))

    def _ask(self, session: Session, row: sqlite3.Row, reason: Reason) -> str:
        """Post a card, or count a repeat on it. Returns what the model should know of that."""
        runtime, now = self._runtime, clock.now()
        waits = "The owners have been asked, and you will hear if they allow it."
        if row["answer"] == "deny":
            return "An owner has denied it."
        if row["answer"] == "asked" and now < row["answer_at"] + _ASK_AGAIN_AFTER:
            if row["id"] not in self._outdated_cards:
                self._outdated_cards.add(row["id"])
                runtime.jobs.background(self._fold(row["id"]))
            return waits
        if reason is Reason.LINK_LOCAL or self._hosts.asked_since(now - 3600) >= _OPEN_CARDS_AN_HOUR:
            return "If you need it, ask an owner to add it to `network.allow`."
        conversation = runtime.conversations.get(session.key)
        chat_id = conversation.chat_at_work if conversation and conversation.is_busy else ""
        # A connection does not say which of the session's commands made it.
        askers = conversation.askers if conversation else []
        asker = min(askers, key=lambda found: found.powers is Powers.FULL, default=UNKNOWN)
        if session.audience.is_private:
            runtime.jobs.background(self._ask_in_private(session.chat_id, row["id"], reason, asker))
            return (
                "An owner is asked if one can see this chat. Otherwise, ask one to add it to `network.allow`."
            )
        self._post_card(runtime.config.agent.home_channel, row, reason, chat_id, asker)
        return waits

    async def _ask_in_private(self, chat_id: str, row_id: int, reason: Reason, asker: Asker) -> None:
        runtime = self._runtime
        is_seen = any(
            [await runtime.audiences.can_see(owner, chat_id) for owner in runtime.config.team.owners]
        )
        row = self._hosts.by_id(row_id)
        if (
            is_seen
            and row
            and (row["answer"] != "asked" or row["answer_at"] < clock.now() - _ASK_AGAIN_AFTER)
        ):
            self._post_card(chat_id, row, reason, chat_id, asker)

    def _post_card(
        self, place: str, row: sqlite3.Row, reason: Reason, working_chat: str, asker: Asker
    ) -> None:
        runtime = self._runtime
        buttons = rows(
            Button("Allow once", f"{PREFIX}:once:{row['id']}", "success"),
            Button("Always", f"{PREFIX}:always:{row['id']}", "primary"),
            Button("Deny", f"{PREFIX}:deny:{row['id']}", "danger"),
        )
        with runtime.db.transaction():
            text = f"{runtime.config.team.owner_mentions} {_question(row, reason)}"
            card = runtime.delivery.notice(place, text, components=buttons)
            self._hosts.asked(row["id"], reason, working_chat, card, asker)

    def _settle(self, row: sqlite3.Row, answer: Answer, by: str) -> str:
        """Returns the card's last text."""
        runtime, destination = self._runtime, _destination(row)
        # An answer covers the refusal that the owner was shown, and no later one of another kind.
        reason = Reason(row["answer_reason"] if row["answer"] == "asked" else row["reason"])
        is_private = row["chat_id"] and runtime.audiences.of(row["chat_id"]).is_private
        log("network", f"{by} {_OUTCOMES[answer]}: {HIDDEN if is_private else destination}")
        with runtime.db.transaction():
            self._hosts.answered(row["id"], answer, reason)
            is_awaited = (
                row["answer"] == "asked" and row["chat_id"] and runtime.chat.is_on_server(row["chat_id"])
            )
            if is_awaited and answer in ("once", "always"):
                text = f"An owner has allowed connections to {destination}. Continue any work that needed it."
                key, asker = f"{PREFIX}:{row['card']}", Asker.parse(row["asker"])
                wake = Wake(key, row["chat_id"], text, Source.APPROVAL, addressed=True, asker=asker)
                runtime.submit(wake, "an owner allowed a host")
        return f"{NOTICE_MARK}{_question(row, reason)}\n{by} {_OUTCOMES[answer]}."

    async def _fold(self, row_id: int) -> None:
        await asyncio.sleep(_FOLD_SECONDS)
        self._outdated_cards.discard(row_id)
        if (row := self._hosts.by_id(row_id)) and row["answer"] == "asked":
            owners = self._runtime.config.team.owner_mentions
            text = f"{NOTICE_MARK}{owners} {_question(row, Reason(row['answer_reason']))}"
            await self._edit(row["card"], text, keep_buttons=True)

    async def _edit(self, card: int, text: str, *, keep_buttons: bool) -> None:
        for chunk in self._runtime.outbox.of_post(card):
            if chunk.message_id:
                await self._runtime.chat.edit(
                    chunk.chat_id, chunk.message_id, text, keep_buttons=keep_buttons
                )


def _destination(row: sqlite3.Row) -> Destination:
    return Destination(row["host"], row["port"])


def _question(row: sqlite3.Row, reason: Reason) -> str:
    times = f" {row['refused']} times" if row["refused"] > 1 else ""
    return f"My shell tried{times} to reach `{_destination(row)}`, and was refused, because {reason.words}."
