"""The everyday chat tools, and the typing indicator."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from counsel.core.errors import CounselError
from counsel.core.tables import without_tables
from counsel.core.types import Post
from counsel.features.chat.messaging.briefs import post_brief
from counsel.features.chat.messaging.tools import Messaging
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AnswerConcluded, TurnEnded, TurnStarted
from counsel.runtime.turn import Turn

_TYPING_LASTS = 8.0  # Discord shows it for ten seconds
_TYPING_AFTER = 0.15  # so that its request does not delay the message on its way to the model


def setup(runtime: Runtime) -> None:
    tools = Messaging(runtime)
    for speaks in (tools.reply, tools.react):
        runtime.tools.add(speaks, everyday=True, is_work=False, is_repeatable=True)
    for fetches in (tools.fetch_messages, tools.download_attachment):
        runtime.tools.add(fetches, everyday=True, is_repeatable=True)
    for rare in (tools.edit_message, tools.typing, tools.send_dm):
        runtime.tools.add(rare, is_work=False, is_repeatable=True)

    runtime.tools.add(tools.list_channels, is_repeatable=True)
    runtime.signals.on(AnswerConcluded, lambda event: post_brief(runtime, event.turn))

    def fit_tables(post: Post) -> Post:
        shows_tables = runtime.chat.can(post.chat_id).show_tables
        return post if shows_tables else replace(post, text=without_tables(post.text))

    runtime.plugs.text_filters.add("tables", fit_tables)

    typists: dict[Turn, asyncio.Future[None]] = {}

    async def keep_typing(turn: Turn) -> None:
        await asyncio.sleep(_TYPING_AFTER)
        while True:
            is_wanted = turn.addressed or any(wake.meta.get("mentions_me") == "true" for wake in turn.wakes)
            if is_wanted and turn.answer.is_owed and runtime.chat.can(turn.chat_id).show_typing:
                with suppress(CounselError):
                    await runtime.chat.typing(turn.chat_id)
            await asyncio.sleep(_TYPING_LASTS)

    def started(event: TurnStarted) -> None:
        if not event.turn.by_terminal:
            typists[event.turn] = runtime.jobs.background(keep_typing(event.turn))

    def ended(event: TurnEnded) -> None:
        if typist := typists.pop(event.turn, None):
            typist.cancel()

    runtime.signals.on(TurnStarted, started)
    runtime.signals.on(TurnEnded, ended)
