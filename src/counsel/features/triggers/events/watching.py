"""`watch`: the posts of listed webhooks and bots in listed channels are events. Each rule is a route."""

from dataclasses import replace

from counsel.config.keys.events import Handling, Watch
from counsel.config.load import Config
from counsel.core import clock, digests
from counsel.core.envelope import note
from counsel.core.routing import Action, Verdict
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Message, Wake
from counsel.features.triggers.events import folding, powers
from counsel.features.triggers.events.arrivals import Arrivals, RouteFull
from counsel.features.triggers.events.records import Arrival, Records, routes_of
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import MessageDeleted, SortingRecords
from counsel.store.inbox import State

_RULE = "listed under `watch`"
_WITH_A_PROMPT = (
    "Your operator's standing instruction for the next message: {}\nIf it needs no word, say NO_REPLY."
)
_LONGEST_POST = 20_000


def rules_for(message: Message, config: Config) -> list[Watch]:
    """By id only, since a webhook posts under any name that it likes. `match` is not looked at."""
    if not message.is_bot or message.author_id == config.agent.bot_id:
        return []
    if message.author_id in config.policy.teammates and message.text.startswith(NOTICE_MARK):
        return []
    places, sender = (message.chat.id, message.chat.parent_id), {message.author_id, message.webhook_id}
    return [rule for rule in config.agent.watch if rule.channel in places and sender & set(rule.senders)]


class Watching:
    def __init__(self, runtime: Runtime, records: Records, arrivals: Arrivals) -> None:
        self._runtime = runtime
        self._records = records
        self._arrivals = arrivals

    def route(self, message: Message, verdict: Verdict) -> Verdict:
        rules = rules_for(message, self._runtime.config)
        if any(rule.matches(message.text) for rule in rules):
            return replace(verdict, action=Action.WAKE, rule=_RULE)
        if rules and verdict.action is Action.DROP:
            return replace(verdict, rule=f"{_RULE}, but its `match` is not in the message")
        return verdict

    def take(self, message: Message, wake: Wake) -> Wake | None:
        """None if it has joined an alike message that still waits, or its route is full."""
        rules = rules_for(message, self._runtime.config)
        if (rule := next((rule for rule in rules if rule.matches(message.text)), None)) is None:
            return wake
        digest = digests.of_text(message.text, _LONGEST_POST)
        event_id = self._arrivals.record(
            Arrival(rule.route, message.id, digest, {"text": message.text}, clock.now())
        )
        return self._place(event_id, replace(wake, source=Source.WATCH), rule)

    def deleted(self, deletion: MessageDeleted) -> None:
        """The posts that were folded into a deleted one must still be shown."""
        runtime, event = self._runtime, self._records.find(deletion.message_id)
        if event is None or not event["route"].startswith("watch:"):
            return
        self._records.pass_over(event["id"], "its message was deleted")
        own, handling = (
            runtime.inbox.get(deletion.message_id),
            routes_of(runtime.config.agent).get(event["route"]),
        )
        if own is None or own.state is not State.DROPPED:
            return
        for other in self._records.folded_into(deletion.message_id):
            if entry := runtime.inbox.get(other["delivery"]):
                wake = replace(entry.wake, key=f"event:{other['id']}", source=Source.WATCH)
                if placed := self._place(other["id"], wake, handling or Handling()):
                    runtime.submit(placed, _RULE)

    def sort(self, event: SortingRecords) -> None:
        """Posts that waited under 0.2.0 had the chat's own session, and their folded ones in their wake."""
        runtime = self._runtime
        for entry in (*runtime.inbox.in_state(State.WAITING), *runtime.inbox.in_state(State.CLAIMED)):
            if event.are_known and (old := entry.wake.data.get("watch")):
                wake, later = entry.wake, old.get("later", [])
                told = _WITH_A_PROMPT.format(old["prompt"]) if old["prompt"] else ""
                moved = replace(
                    wake,
                    text=folding.together(wake.text, len(later) + 1, later) if later else wake.text,
                    addressed=bool(told),
                    conversation=runtime.sessions.open(SessionKind.EVENT, wake.key, wake.chat_id).key,
                    background=f"{wake.background}\n{note(f'{told} {powers.EXPLANATION}')}".strip(),
                    data={},
                )
                runtime.inbox.reassign(moved)

    def _place(self, event_id: int, wake: Wake, handling: Handling) -> Wake | None:
        runtime = self._runtime
        if not wake.attachments and self._arrivals.fold(event_id, wake.chat_id):
            return None
        instruction = _WITH_A_PROMPT.format(handling.prompt) if handling.prompt else ""
        try:
            return self._arrivals.begin(event_id, wake, handling, instruction, wants_words=bool(instruction))
        except RouteFull as full:
            self._records.pass_over(event_id, str(full))
            runtime.inbox.add(replace(wake, text="", attachments=()), _RULE, State.DROPPED, str(full))
            key = f"watch-full:{wake.chat_id}:{int(clock.now() // 3600)}"
            runtime.delivery.notice(wake.chat_id, f"Not taken: {full}.", reply_to=wake.message_id, key=key)
            return None
