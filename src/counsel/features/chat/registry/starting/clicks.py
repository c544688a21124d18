"""Starts actions from buttons, selects and forms, for any member."""

import hashlib
import json
from contextlib import suppress

from counsel.chat.discord import ids
from counsel.chat.discord.interaction import DiscordInteraction
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import origins
from counsel.features.chat.registry.definitions.entries import Button, Entry, Modal, Select
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.run import Run, State
from counsel.features.chat.registry.running.executor import Executor
from counsel.features.chat.registry.storage.store import Stored
from counsel.features.chat.registry.storage.values import Scope

GONE = "This is no longer in use."

_FORM, _BUTTON = 5, 2


class Clicks:
    def __init__(self, parts: Parts, executor: Executor) -> None:
        self._parts, self._executor = parts, executor
        self._running: set[str] = set()

    async def handle(self, click: DiscordInteraction) -> None:
        entry = self._parts.store.get(f"components/{click.argument.partition(':')[0]}")
        if entry is None or not entry.is_enabled or not _fits(entry.entry, click):
            raise CounselError(GONE)
        said = [click.user_id, click.message_id, click.argument, click.values, click.fields]
        identity = hashlib.sha256(json.dumps(said).encode()).hexdigest()[:32]
        if (run := self._start(entry, click, identity)) is None:
            return
        self._running.add(identity)
        try:
            await self._executor.drive(run)
        finally:
            self._running.discard(identity)
        if click.message_id is None and not run.has_replied:  # Discord would show "thinking" for good
            with suppress(CounselError):
                await click.reply("Received.")

    def _start(self, entry: Stored, click: DiscordInteraction, identity: str) -> Run | None:
        """None for the second half of a double click. Times are Discord's, which a busy host cannot skew."""
        values, at = self._parts.values, ids.time_of(click.id)
        earlier = values.get(Scope.SEEN, entry.ref, identity)
        if identity in self._running or (earlier and at - float(earlier) < limits.DOUBLE_CLICK_SECONDS):
            return None
        if not self._executor.pace.allows(click.user_id, at):
            raise CounselError("That is too many in a minute. Wait a moment.")
        state = self._state(entry, click)
        spent = click.message_id if getattr(entry.entry, "once", False) else None
        if spent and values.get(Scope.ONCE, spent) is not None:
            raise CounselError("This has been dealt with already.")
        if spent:
            state.holds.append((Scope.ONCE, spent, ""))
        why = f"a {'form' if click.raw['type'] == _FORM else 'click'} in {click.chat_id}"
        run = self._executor.start(entry, state, origins.who(state.values), why)
        values.put(Scope.SEEN, entry.ref, identity, str(at), DAY)
        if spent:
            values.put(Scope.ONCE, spent, "", "")
        run.interaction, run.member = click, click.raw.get("member")
        return run

    def _state(self, entry: Stored, click: DiscordInteraction) -> State:
        runtime, raw = self._parts.runtime, click.raw
        _, flow, post = [*click.argument.split(":"), "", ""][:3]
        member = raw.get("member")
        found = origins.of_user(member["user"] if member else raw["user"], member)
        found |= origins.of_channel(runtime, click.chat_id, raw.get("channel", {}).get("name"))
        found |= origins.under("data", json.loads(self._parts.values.get(Scope.DATA, post) or "{}"))
        self._parts.values.prolong(Scope.DATA, post, limits.DATA_SECONDS)
        if click.message_id:
            found |= origins.of_message(
                runtime, click.chat_id, click.message_id, raw["message"].get("content")
            )
        if isinstance(entry.entry, Modal):
            found |= origins.under("form", {f.key: click.fields.get(f.key) or "" for f in entry.entry.fields})
        elif isinstance(entry.entry, Select):
            chosen = {"value": next(iter(click.values), ""), "values": ", ".join(click.values)}
            found |= origins.under("select", chosen)
        posted = [click.message_id] if click.message_id and flow else []
        return State(entry.ref, found, flow=flow, posted=posted, token=(raw["token"], clock.now()))


def _fits(component: Entry, click: DiscordInteraction) -> bool:
    """What is on a member's screen may be older than the entry."""
    if click.raw["type"] == _FORM:
        return isinstance(component, Modal) and all(
            click.fields.get(f.key) for f in component.fields if f.required
        )
    if click.raw["data"].get("component_type") == _BUTTON:
        return isinstance(component, Button)
    if not isinstance(component, Select) or not component.min <= len(click.values) <= component.max:
        return False
    return bool(component.of) or set(click.values) <= {option.value for option in component.options}
