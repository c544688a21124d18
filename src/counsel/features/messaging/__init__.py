"""The everyday Discord tools, and the typing indicator."""

import asyncio
from contextlib import suppress

from counsel.core.errors import CounselError
from counsel.core.types import is_snowflake
from counsel.features.messaging.tools import Messaging
from counsel.runtime.events import TurnEnded, TurnStarted
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn

_TYPING_LASTS = 8.0  # Discord shows it for ten seconds


def setup(runtime: Runtime) -> None:
    tools = Messaging(runtime)
    for speaks in (tools.reply, tools.react):
        runtime.tools.add(speaks, everyday=True, is_work=False)
    for fetches in (tools.fetch_messages, tools.download_attachment):
        runtime.tools.add(fetches, everyday=True)
    for rare in (tools.edit_message, tools.typing):
        runtime.tools.add(rare, is_work=False)

    typists: dict[Turn, asyncio.Future[None]] = {}

    async def keep_typing(turn: Turn) -> None:
        while True:
            is_wanted = turn.addressed or any(wake.meta.get("mentions_me") == "true" for wake in turn.wakes)
            if is_wanted and turn.should_look_busy and runtime.directory.may(turn.chat_id, "view_channel"):
                with suppress(CounselError):
                    await runtime.rest.typing(turn.chat_id)
            await asyncio.sleep(_TYPING_LASTS)

    def started(event: TurnStarted) -> None:
        if is_snowflake(event.turn.chat_id):
            typists[event.turn] = runtime.background(keep_typing(event.turn))

    def ended(event: TurnEnded) -> None:
        if typist := typists.pop(event.turn, None):
            typist.cancel()

    runtime.events.on(TurnStarted, started)
    runtime.events.on(TurnEnded, ended)
