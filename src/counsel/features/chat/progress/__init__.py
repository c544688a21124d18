"""Shows what the agent is at: in one message for a long turn, and in the bot's presence."""

from counsel.claude.spec import SessionSpec
from counsel.core.sessions import Session
from counsel.features.chat.progress.messages import Messages
from counsel.features.chat.progress.presence import Presence
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    def offer_to_do_list(spec: SessionSpec, _session: Session) -> None:
        # Claude Code withholds these tools from some models. They load on demand.
        if runtime.config.agent.progress:
            spec.env.setdefault("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1")

    runtime.plugs.session_setup.add("to-do list", offer_to_do_list)
    Messages(runtime)
    Presence(runtime)
