"""Leaves out the parts of Claude Code that every request would pay for, and that serve no purpose here."""

from counsel.claude.spec import SessionSpec
from counsel.core.sessions import Session
from counsel.runtime.runtime import Runtime

_SWITCHES = {
    "Workflow": "CLAUDE_CODE_DISABLE_WORKFLOWS",
    "BundledSkills": "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS",
}
# SendMessage stays: it loads on demand, and it is how a background subagent is continued.
_TOOLS = ("ListAgents", "ReportFindings")
# One sets up a terminal's status line, and the other is a copy of `general-purpose`.
_SUBAGENTS = ("statusline-setup", "claude")


def trim(runtime: Runtime, spec: SessionSpec, _session: Session) -> None:
    wanted = runtime.config.agent.extra_tools
    for name, variable in _SWITCHES.items():
        if name not in wanted:
            spec.env.setdefault(variable, "1")
    spec.disabled_tools += [name for name in _TOOLS if name not in wanted]
    spec.disabled_tools += [f"Agent({name})" for name in _SUBAGENTS]
    if "BundledSkills" not in wanted:
        spec.settings["skillOverrides"] = {"plugin-authoring": "off"}  # the switch leaves this one
