"""Tells the model who the owners are and who can read its chat, and turns `@name` into a person's mention."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from counsel.chat.incoming import CaughtUp
from counsel.claude.stream import Other
from counsel.core import markup
from counsel.core.askers import Asker
from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.types import ChatKind, Post, Wake
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import HandedOver, PersonErased, Reloaded, Slept, TurnStep
from counsel.runtime.turn import Turn

_OF_THE_TEAM = "What you remember here is the whole team's."
_MOST_LOOKED_UP = 50  # others become known when they write


class Colleagues:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._told: dict[str, set[str]] = defaultdict(set)  # by conversation, while its context holds them

    async def learn_names(self) -> None:
        runtime, policy = self._runtime, self._runtime.config.policy
        for user_id in [*sorted(policy.owners), *sorted(policy.users - policy.owners)][:_MOST_LOOKED_UP]:
            with suppress(CounselError):
                if (member := await runtime.chat.directory.member(user_id)) and member.names:
                    runtime.people.note(Asker(user_id, member.names[0], roles=tuple(sorted(member.roles))))

    def handed_over(self, event: HandedOver) -> None:
        for wake in (entry.wake for entry in event.entries):
            if wake.is_message and wake.asker.id == wake.user_id:
                self._runtime.people.note(wake.asker)

    async def introduce(self, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        if turn.is_fresh_session and len(turn.wakes) == len(wakes):
            self.forget(turn.conversation)
        told = self._told[turn.conversation]
        facts = self._readers(turn), self._owners(turn), f"Times are in {self._runtime.config.zone}."
        if (text := " ".join(filter(None, facts))) in told:
            return []
        told.add(text)
        return [note(text)]

    def forget(self, conversation: str) -> None:
        self._told.pop(conversation, None)

    def step(self, step: TurnStep) -> None:
        if isinstance(step.event, Other) and step.event.subtype == "compact_boundary":
            self.forget(step.turn.conversation)

    def link(self, post: Post) -> Post:
        if post.pings or "@" not in post.text or not self._runtime.chat.is_on_server(post.chat_id):
            return post
        people = self._runtime.people.known()
        uses = Counter(person.name.lower() for person in people)
        ids = {person.name.lower(): person.id for person in people if uses[person.name.lower()] == 1}
        return replace(post, text=markup.with_mentions(post.text, ids))

    def _readers(self, turn: Turn) -> str:
        audiences = self._runtime.audiences
        if turn.chat_kind is ChatKind.LOCAL:
            return "This chat is on the host itself. The operator and the owners can read it."
        chat, is_private = audiences.chat(turn.chat_id), turn.audience.is_private
        if turn.chat_kind is ChatKind.DM:
            return "This chat is a DM. " + ("Only that person reads it." if is_private else _OF_THE_TEAM)
        # Anybody can name a thread, so its name is quoted.
        name = json.dumps(chat.name if chat else turn.chat_id, ensure_ascii=False)
        place = f"This chat is a {turn.chat_kind}, with the name {name}."
        if audiences.is_public(turn.chat_id):
            return f"{place} Every member of the server can read it."
        return f"{place} Only those who were let in can read it. {'' if is_private else _OF_THE_TEAM}".strip()

    def _owners(self, turn: Turn) -> str:
        owners = self._runtime.config.team.owners
        names = [f"@{person.name}" for person in self._runtime.people.known() if person.id in owners]
        return "" if turn.audience.is_guest else f"Owners: {', '.join(names)}."


def setup(runtime: Runtime) -> None:
    colleagues, on = Colleagues(runtime), runtime.signals.on
    for change in (CaughtUp, Reloaded):
        on(change, lambda _: runtime.jobs.background(colleagues.learn_names()))
    on(HandedOver, colleagues.handed_over)
    on(TurnStep, colleagues.step)
    on(Slept, lambda event: colleagues.forget(event.conversation))
    on(PersonErased, lambda event: runtime.people.forget(event.person_id))
    runtime.plugs.context.add("colleagues", colleagues.introduce)
    runtime.plugs.text_filters.add("people's names", colleagues.link)
