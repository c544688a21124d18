"""An event under `powers: report` gets a session of its own. The feature `powers` limits what it may do."""

from counsel.claude.hooks import denial
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.features.triggers.events.records import Records, routes_of
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.turn import CallSite

EXPLANATION = (
    "This session is for that event alone. You can read, and report in this chat. "
    "Anything else asks a person first."
)
_REPORTED = (
    "A separate session of yours has handled an event in the chat {}. "
    "If you are asked about it, read its report with fetch_messages."
)
# A hook refuses these, since another list of tools would not share the prompt cache.
_REFUSED = ("Agent", "Task", "SendMessage")


class Powers:
    def __init__(self, runtime: Runtime, records: Records) -> None:
        self._runtime = runtime
        self._records = records

    def allowed_by_route(self, session: Session) -> list[str]:
        event = self._records.find(f"event:{session.name}") if session.only_reports else None
        handling = routes_of(self._runtime.config.agent).get(event["route"]) if event else None
        return list(handling.allow) if handling else []

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        is_refused = site.session.only_reports and event["tool_name"] in _REFUSED
        return denial(f"That tool is not available here. {EXPLANATION}") if is_refused else None

    def turn_ended(self, event: TurnEnded) -> None:
        if event.turn.session.only_reports:
            chat_id = event.turn.chat_id
            self._runtime.notes.add(_REPORTED.format(chat_id), self._runtime.sessions.for_chat(chat_id).key)
