"""The session that decides whether a goal without a check is met. It is fresh, small, and only reads."""

import re

from counsel.claude.hooks import denial
from counsel.claude.spec import SessionSpec
from counsel.core.sessions import Session, SessionKind
from counsel.core.types import Json
from counsel.features.triggers.goals.checking import LONGEST_OUTPUT, Result
from counsel.features.triggers.goals.store import Goal
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite

MODEL = "haiku"
_READING = ("Read", "Grep", "Glob")
_MET = re.compile(r"[\s*_#`]*(?:verdict[\s*_:]*)?met[*_`]*[ \t]*(?:[\n.:!,—–-]|$)", re.IGNORECASE)


def result_of(answer: str) -> Result:
    """Anything but a plain MET leaves the goal unmet."""
    return Result(bool(_MET.match(answer)), answer.strip()[:LONGEST_OUTPUT] or "The judge gave no answer.")


def fresh_session(runtime: Runtime, goal: Goal) -> Session:
    session = runtime.sessions.open(SessionKind.JUDGE, goal.id, goal.chat_id)
    if conversation := runtime.conversations.get(session.key):
        conversation.start_afresh("its goal is judged again")
    else:
        runtime.sessions.history(session).forget()
    return session


def narrow(spec: SessionSpec, session: Session) -> None:
    if session.kind is SessionKind.JUDGE:
        spec.model, spec.tools, spec.mcp_servers = MODEL, [], {}
        spec.disabled_tools += ["Bash", "Edit", "Write", "NotebookEdit", "Agent"]


async def before_tool(site: CallSite, event: Json) -> Json | None:
    is_refused = site.session.kind is SessionKind.JUDGE and event["tool_name"] not in _READING
    return denial("A judge only reads files. Answer MET or NOT MET.") if is_refused else None
