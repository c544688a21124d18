"""`powers: report`: each event gets a session of its own, which reads and reports, and asks for all else."""

import re
from collections.abc import Mapping
from dataclasses import replace

from counsel.claude.hooks import denial
from counsel.claude.spec import MCP_PREFIX, SessionSpec
from counsel.claude.stream import Decision, PermissionRequest
from counsel.config.roster import teammate_ids
from counsel.core import markup
from counsel.core.answers import Phase
from counsel.core.sessions import Session
from counsel.core.types import Json, Post
from counsel.features.triggers.events.records import Records, routes_of
from counsel.runtime.callbacks import check_permission
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.turn import CallSite, Turn

EXPLANATION = (
    "This session is for that event alone. You can read, and report in this chat. "
    "Anything else asks a person first."
)
_REPORTED = (
    "A separate session of yours has handled an event in the chat {}. "
    "If you are asked about it, read its report with fetch_messages."
)
_HARMLESS = ("event_payload", "recall", "react", "typing")
# A hook asks every session for a note now and then, which must not call an approver each time.
_NOTE_TAKING = (f"{MCP_PREFIX}remember", f"{MCP_PREFIX}pending_tasks")
# Claude Code asks about none of these, though they can make a worktree or write to another session.
# A hook refuses them, since another list of tools would not share the prompt cache.
_REFUSED = ("Agent", "Task", "EnterWorktree", "ExitWorktree", "SendMessage")
_EVERY_TOOL = "*"


def without_hand_offs(text: str, teammates: Mapping[str, str]) -> str:
    """Name teammates without waking them, since they would act with their full powers."""
    names = {bot_id: name for name, bot_id in teammates.items()}

    def plain(found: re.Match[str]) -> str:
        is_role, mentioned = found.groups()
        return "(a role)" if is_role else f"`{names[mentioned]}`" if mentioned in names else found[0]

    if spelled := "|".join(map(re.escape, teammates)):
        text = re.sub(rf"@(?=(?:bot:)?(?:{spelled}))", "@\u200b", text, flags=re.IGNORECASE)
    return markup.MENTION.sub(plain, text)


class Powers:
    def __init__(self, runtime: Runtime, records: Records) -> None:
        self._runtime = runtime
        self._records = records

    def narrow(self, spec: SessionSpec, session: Session) -> None:
        """The agent's own `allow` does not hold here. Its `ask` and `deny` do."""
        if session.only_reports:
            spec.allow = [MCP_PREFIX + tool for tool in _HARMLESS]
            event = self._records.find(f"event:{session.name}")
            if event and (handling := routes_of(self._runtime.config.agent).get(event["route"])):
                spec.allow += handling.allow

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        is_refused = site.session.only_reports and event["tool_name"] in _REFUSED
        return denial(f"That tool is not available here. {EXPLANATION}") if is_refused else None

    async def check(self, site: CallSite, call: PermissionRequest) -> Decision | None:
        """Claude Code runs what only reads the workspace without asking. All other calls come here."""
        if not site.session.only_reports or _EVERY_TOOL in site.ask_rules:
            return None
        given = call.input
        is_free = call.tool not in site.ask_rules
        if (
            is_free
            and call.tool == f"{MCP_PREFIX}reply"
            and given.get("chat_id") == site.chat_id
            and not given.get("files")
        ):
            text = without_hand_offs(str(given.get("text", "")), self._teammates())
            return Decision(allow=True, updated_input={"chat_id": site.chat_id, "text": text})
        if is_free and call.tool == f"{MCP_PREFIX}fetch_messages" and given.get("channel") == site.chat_id:
            return Decision(allow=True)
        if call.tool in _NOTE_TAKING:
            return Decision(allow=False, message="This session keeps no notes. Your report is its record.")
        asking = replace(site, ask_rules=(*site.ask_rules, _EVERY_TOOL))
        decision = await check_permission(self._runtime.plugs, asking, call)
        return decision or Decision(allow=False, message="This needs an approval that nobody can give here.")

    def filter_last_words(self, post: Post) -> Post:
        """A turn's plain text is posted with no permission check, as its answer is concluded."""
        for turn in self._turns():
            if turn.chat_id == post.chat_id and turn.answer.phase is Phase.CONCLUDED:
                return replace(post, text=without_hand_offs(post.text, self._teammates()))
        return post

    def turn_ended(self, event: TurnEnded) -> None:
        if event.turn.session.only_reports:
            chat_id = event.turn.chat_id
            self._runtime.notes.add(_REPORTED.format(chat_id), self._runtime.sessions.for_chat(chat_id).key)

    def _turns(self) -> list[Turn]:
        everything = self._runtime.conversations.values()
        return [found.turn for found in everything if found.session.only_reports and found.turn]

    def _teammates(self) -> dict[str, str]:
        config = self._runtime.config
        return {bot_id: bot_id for bot_id in config.policy.teammates} | teammate_ids(config)
