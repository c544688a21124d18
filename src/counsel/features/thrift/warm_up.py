"""Starts Claude's process while a listed person types, so that their message finds it ready."""

from counsel.core.routing import Action, route
from counsel.core.types import Chat, Message, Wake
from counsel.runtime.events import GatewayEvent
from counsel.runtime.runtime import Runtime


def on_event(runtime: Runtime, event: GatewayEvent) -> None:
    if event.name != "TYPING_START":
        return
    chat_id, member = event.data["channel_id"], event.data.get("member") or {}
    chat = runtime.directory.known(chat_id) if event.data.get("guild_id") else Chat(chat_id)
    if chat is None or member.get("user", {}).get("bot"):
        return
    roles = frozenset(member.get("roles", ()))
    unwritten = Message("", chat, event.data["user_id"], "", "", author_roles=roles)
    if route(unwritten, runtime.access.policy).action is not Action.WAKE:
        return
    if runtime.upgrade.is_due or runtime.audiences.known(chat_id) is None:
        return
    session = runtime.sessions.for_chat(chat_id)
    if runtime.wakes.admit(Wake("typing", chat_id, "", conversation=session.key)) is None:
        runtime.conversation(session).warm_up()
