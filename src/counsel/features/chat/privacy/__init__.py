"""Tells a private chat's session how it differs from the team's. The launcher enforces all of it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from counsel.claude.hooks import added_context
from counsel.config.load import Teammate
from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.types import Json, Wake
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn
from counsel.shell.sandbox import is_team_writable

_PRIVATE = (
    "This chat is private. Your notes, lessons, tasks, home and workspace here are its own. You can read the "
    "team's workspace, {workspace}, but not change it: use `worktree` or git clone. To post, delegate or "
    "remember elsewhere, call the tool as usual, and the asker is shown the text to agree to."
)
_GUEST = (
    "This person is paired and not listed. This chat has its own notes and files, none of the team's, and "
    "nothing can be sent from it."
)
_REFUSED = re.compile(r"read-only file system|permission denied|\bEROFS\b|\bEACCES\b", re.IGNORECASE)


class Privacy:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def with_first_message(self, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        is_first = turn.is_fresh_session and len(turn.wakes) == len(wakes)
        return [self._explanation(turn.session)] if is_first and turn.audience.is_private else []

    async def after_compaction(self, site: CallSite, event: Json) -> Json | None:
        if site.session.audience.is_private and event.get("source") == "compact":
            return added_context(event, self._explanation(site.session))
        return None

    async def after_tool(self, site: CallSite, event: Json) -> Json | None:
        """The first write to the team's files that is refused tells the chat how it could join the team."""
        runtime, audience = self._runtime, site.session.audience
        if (
            not audience.is_private
            or audience.is_guest
            or event["tool_name"] not in ("Bash", "Edit", "Write")
        ):
            return None
        result = json.dumps([event.get("error"), event.get("tool_response")])
        call = json.dumps([event["tool_input"], event.get("cwd")])
        if not (_REFUSED.search(result) and is_team_writable(runtime.config, call + result)):
            return None
        if not runtime.db.get(told := f"told_of_team_chats:{site.conversation}"):
            runtime.db.put(told, True)
            chat = runtime.audiences.chat(audience.chat_id)
            ids = [*runtime.config.team.team_chats, (chat and chat.recipient_id) or audience.chat_id]
            text = (
                "This chat is private, so from here I can read the team's files but not change them. To let "
                f"me, an owner puts `team_chats: [{', '.join(ids)}]` in counsel.yaml. What is said here from "
                "then on is the whole team's."
            )
            runtime.delivery.notice(site.chat_id, text, silent=True)
        return added_context(event, self._explanation(site.session))

    async def homes_closed_to(self, users: list[str], roles: list[str]) -> dict[str, str]:
        """The home channels that would turn private if these were listed too: their names, by id."""
        runtime, config, closing = self._runtime, self._runtime.config, {}
        if not runtime.chat.platform.connected.is_set():
            raise CounselError(f"{config.name} is not connected to {config.team.platform_name}.")
        listing = Teammate("", "", "", users=frozenset(users), roles=frozenset(roles))
        wider = replace(config, local_teammates=(*config.local_teammates, listing))
        for home in sorted(config.home_channels):
            now, then = await runtime.audiences.learn(home), await runtime.audiences.would_be(home, wider)
            if then and then != now:
                closing[home] = f"#{runtime.chat.directory.channel_name(home)}"
        return closing

    def _explanation(self, session: Session) -> str:
        workspace = self._runtime.config.dirs.workspace
        return note(_GUEST if session.audience.is_guest else _PRIVATE.format(workspace=workspace))


def setup(runtime: Runtime) -> None:
    privacy, plugs = Privacy(runtime), runtime.plugs
    plugs.control.add("homes_closed_to", privacy.homes_closed_to)
    plugs.context.add("private chat", privacy.with_first_message)
    plugs.claude_hook("SessionStart").add("private chat", privacy.after_compaction)
    for event in ("PostToolUse", "PostToolUseFailure"):
        plugs.claude_hook(event).add("private chat", privacy.after_tool)
