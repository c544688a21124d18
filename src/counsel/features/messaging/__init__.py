"""The everyday Discord tools, and the typing indicator."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from counsel.core.errors import CounselError
from counsel.core.tables import without_tables
from counsel.core.types import ChatKind, Post
from counsel.features.messaging.briefs import post_brief
from counsel.features.messaging.tools import Messaging
from counsel.runtime.events import AnswerConcluded, TurnEnded, TurnStarted
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn

_TYPING_LASTS = 8.0  # Discord shows it for ten seconds
_TYPING_AFTER = 0.15  # so that its request does not delay the message on its way to the model


def _without_tables(post: Post) -> Post:
    return post if ChatKind.is_local(post.chat_id) else replace(post, text=without_tables(post.text))


def setup(runtime: Runtime) -> None:
    tools = Messaging(runtime)
    for speaks in (tools.reply, tools.react):
        runtime.tools.add(speaks, everyday=True, is_work=False, is_repeatable=True)
    for fetches in (tools.fetch_messages, tools.download_attachment):
        runtime.tools.add(fetches, everyday=True, is_repeatable=True)
    for rare in (tools.edit_message, tools.typing, tools.send_dm):
        runtime.tools.add(rare, is_work=False, is_repeatable=True)

    runtime.tools.add(tools.list_channels, is_repeatable=True)
    runtime.events.on(AnswerConcluded, lambda event: post_brief(runtime, event.turn))

    runtime.plugs.text_filters.add("tables", _without_tables, 10)

    typists: dict[Turn, asyncio.Future[None]] = {}

    async def keep_typing(turn: Turn) -> None:
        await asyncio.sleep(_TYPING_AFTER)
        while True:
            is_wanted = turn.addressed or any(wake.meta.get("mentions_me") == "true" for wake in turn.wakes)
            if is_wanted and turn.answer.is_owed and runtime.directory.may(turn.chat_id, "view_channel"):
                with suppress(CounselError):
                    await runtime.rest.typing(turn.chat_id)
            await asyncio.sleep(_TYPING_LASTS)

    def started(event: TurnStarted) -> None:
        if event.turn.chat_kind.is_on_discord and not event.turn.by_terminal:
            typists[event.turn] = runtime.jobs.background(keep_typing(event.turn))

    def ended(event: TurnEnded) -> None:
        if typist := typists.pop(event.turn, None):
            typist.cancel()

    runtime.events.on(TurnStarted, started)
    runtime.events.on(TurnEnded, ended)
