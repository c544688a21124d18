"""`session: fresh`: each run of such a schedule gets a new, small session, with a model of its own."""

from counsel.claude.spec import SessionSpec
from counsel.core.sessions import Session, SessionKind
from counsel.runtime.runtime import Runtime


class FreshSessions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def forget(self, schedule_id: str) -> None:
        """Called ahead of a run rather than after it, so that a late approval still finds its session."""
        runtime = self._runtime
        for session in runtime.sessions.table.named(SessionKind.SCHEDULE, schedule_id):
            conversation = runtime.conversations.get(session.key)
            if conversation is None:
                runtime.sessions.history(session).forget()
            elif not conversation.is_busy:
                conversation.start_afresh("its schedule starts afresh")

    def choose_model(self, spec: SessionSpec, session: Session) -> None:
        if session.kind is SessionKind.SCHEDULE:
            sql = "SELECT model FROM schedules WHERE id = ?"
            spec.model = self._runtime.db.value(sql, session.name) or spec.model
