"""Starts Claude's process while a listed person types, so that their message finds it ready."""

from counsel.chat.incoming import PersonTyping
from counsel.core.routing import Action, route
from counsel.core.types import Message, Wake
from counsel.runtime.runtime import Runtime


def on_typing(runtime: Runtime, event: PersonTyping) -> None:
    chat_id = event.chat.id
    unwritten = Message("", event.chat, event.user_id, "", "", author_roles=event.roles)
    if route(unwritten, runtime.access.policy).action is not Action.WAKE:
        return
    if runtime.upgrade.is_due or runtime.audiences.known(chat_id) is None:
        return
    session = runtime.sessions.for_chat(chat_id)
    if runtime.wakes.admit(Wake("typing", chat_id, "", conversation=session.key)) is None:
        runtime.conversation(session).warm_up()
