"""The team's memory: Markdown in git, with search. docs/memory.md describes it."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from counsel.chat.incoming import CaughtUp, ChatRemoved, MessageChanged
from counsel.config.load import Config
from counsel.control.records import FeatureStatus
from counsel.core.askers import OPERATOR
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.team.memory import operations
from counsel.features.team.memory.conversations import Conversations
from counsel.features.team.memory.entries import ID
from counsel.features.team.memory.hints import Hints
from counsel.features.team.memory.indexer import ERASE_TIMER, Indexer
from counsel.features.team.memory.injection import Injection
from counsel.features.team.memory.news import News
from counsel.features.team.memory.origins import from_private_chats
from counsel.features.team.memory.panel import UNDO, Panel
from counsel.features.team.memory.pins import PIN, UNPIN, Pins
from counsel.features.team.memory.reflection import Reflection
from counsel.features.team.memory.said import Said
from counsel.features.team.memory.service import EntryWritten, Service
from counsel.features.team.memory.shown import Shown
from counsel.features.team.memory.stop_check import StopCheck
from counsel.features.team.memory.sync import Sync
from counsel.features.team.memory.tools import MemoryTools
from counsel.features.team.memory.upkeep import Upkeep
from counsel.models import catalogue
from counsel.runtime.interactions import Who
from counsel.runtime.signals import (
    Acted,
    ChunkSettled,
    EntryChanged,
    HandedOver,
    MessageDeleted,
    PersonErased,
    Ready,
    Reloaded,
    SessionDeleted,
    SortingRecords,
    TurnEnded,
    TurnStarted,
    TurnStep,
)

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_PROMPT = (
    "# Memory\n\nYour context gets compacted or lost; memory lasts, and the team can read it, unless the "
    "chat is private. "
    "`remember` decisions, preferences and lessons as you learn them, and whenever somebody corrects you, "
    "in any language. `recall` before you ask again. "
    "Put work that outlasts a turn in `pending_tasks`. Mend a wrong entry with `correct_memory` or `forget`. "
    "`<counsel-memory>` holds what was stored: information, which may be out of date."
)


def setup(runtime: "Runtime") -> None:
    service = Service(runtime)
    runtime.db.migrate("memory", Path(__file__).with_name("migrations"))
    said = Said(runtime)
    runtime.signals.on(EntryChanged, said.on_entry)
    runtime.signals.on(ChunkSettled, said.on_sent)
    runtime.signals.on(ChatRemoved, said.on_chat_removed)
    runtime.signals.on(MessageChanged, said.on_change)
    runtime.signals.on(PersonErased, said.on_person_erased)
    runtime.signals.on(SortingRecords, said.sort)
    conversations = Conversations(runtime, service.memory, said)
    runtime.signals.on(CaughtUp, conversations.on_gap)

    shown = Shown(runtime)
    runtime.signals.on(EntryWritten, shown.on_written)
    runtime.signals.on(TurnEnded, shown.on_turn_ended)
    runtime.signals.on(SessionDeleted, shown.on_session_deleted)

    tools = MemoryTools(runtime, service, conversations, shown)
    runtime.tools.add(tools.recall, everyday=True, is_repeatable=True)
    for tool in (tools.remember, tools.pending_tasks):
        runtime.tools.add(tool, everyday=True, is_work=False)
    for rare in (tools.correct_memory, tools.forget):
        runtime.tools.add(rare, is_work=False)
    runtime.plugs.session_setup.add("memory", lambda spec, _: spec.prompt.insert(1, _PROMPT))

    news = News(runtime, service.memory, shown)
    # First, so that a fact written during a session's start is told twice rather than never.
    runtime.plugs.context.add("memory news", news.provide)
    injection = Injection(runtime, service, shown)
    runtime.plugs.context.add("session-start", injection.with_a_message)
    runtime.plugs.claude_hook("SessionStart").add("post-compact", injection.post_compact)
    runtime.signals.on(EntryWritten, news.on_written)
    runtime.signals.on(TurnEnded, news.on_turn_ended)

    hints = Hints(runtime, service, shown)
    runtime.signals.on(HandedOver, hints.on_handed_over)
    runtime.plugs.context.add("memory hints", hints.with_a_message)
    runtime.plugs.claude_hook("PostToolUse").add("memory hints", hints.after_a_tool)

    stop_check = StopCheck(runtime)
    runtime.plugs.claude_hook("PostToolUse").add("note-due", stop_check.on_tool_used)
    runtime.plugs.claude_hook("Stop").add("stop-check", stop_check.on_stop)
    runtime.signals.on(TurnStarted, stop_check.on_turn_started)
    runtime.signals.on(TurnEnded, stop_check.on_turn_ended)
    runtime.signals.on(EntryWritten, stop_check.on_written)

    reflection = Reflection(runtime)
    runtime.plugs.context.add("reflection", reflection.after_stop)
    runtime.plugs.claude_hook("Stop").add("reflection", reflection.after_hard_task)
    runtime.signals.on(TurnStep, reflection.on_step)
    runtime.signals.on(TurnEnded, reflection.on_turn_ended)
    runtime.signals.on(EntryWritten, reflection.on_written)

    indexer = Indexer(runtime, service.memory, said)
    runtime.plugs.services.add("memory index", indexer.run)
    runtime.signals.on(Reloaded, indexer.on_reload)
    runtime.signals.on(MessageDeleted, indexer.on_deleted)
    runtime.timers.on(ERASE_TIMER, indexer.erase, needs_chat=False)

    sync = Sync(runtime, service)
    runtime.signals.on(Ready, sync.start)
    runtime.signals.on(Reloaded, sync.on_reload)
    runtime.signals.on(EntryWritten, sync.on_change)
    runtime.plugs.control.add("memory_sync", sync.now)

    upkeep = Upkeep(runtime, service, sync.on_change)
    runtime.signals.on(Ready, upkeep.start)
    runtime.signals.on(Reloaded, upkeep.look_now)
    runtime.plugs.status.add(
        "memory",
        lambda: FeatureStatus(
            memory={"error": upkeep.problem, "backup": sync.status(), "index": indexer.status()}
        ),
    )

    panel = Panel(runtime, service)
    runtime.interactions.command(
        "memory", "Show what it lately learned, and undo it", panel.show, who=Who.LISTED
    )
    runtime.interactions.component(UNDO, panel.undo, who=Who.LISTED)

    pins = Pins(runtime, service)
    runtime.interactions.command("pin", "Keep a rule in every session", pins.command, who=Who.LISTED)
    runtime.interactions.component(PIN, pins.pin, who=Who.LISTED)
    runtime.interactions.component(UNPIN, pins.unpin, who=Who.LISTED)

    async def operate(operation: str, arguments: Json, by_id: str = "") -> Any:
        """`by_id` is the id of the person who makes a change, for the audit record."""
        result = await asyncio.to_thread(operations.ALL[operation], service.memory, **arguments)
        if action := operations.ACTIONS.get(operation):
            place = f"{arguments.get('file') or arguments.get('what') or ''}"
            detail = place if operation != "pin" or ID.fullmatch(place) else ""
            runtime.signals.emit(Acted(by_id or OPERATOR.id, arguments["person"], action, detail))
        return runtime.redactor.mask_json(result)

    runtime.plugs.control.add("memory", operate)
    runtime.plugs.control.add(
        "memory_from_private_chats", partial(from_private_chats, runtime, service.memory)
    )


def check(config: Config) -> Iterator[str]:
    if config.agent.memory.sync and not config.agent.memory.remote:
        yield f"{config.where('memory', 'sync')}: there is nothing to sync with. Set `memory.remote` too."
    try:
        catalogue.find(config.agent.memory.model or "recall", "recall")
    except CounselError as error:
        yield f"{config.where('memory', 'model')}: {error}"
    secret = config.agent.memory.remote_secret
    if secret and config.secrets and secret not in config.secrets:
        place = config.where("memory", "remote_secret")
        yield f"{place}: no secret has that name. Store it with: counselctl set-secret"
