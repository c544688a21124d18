"""A session's spec, as Claude Code's command line and the Agent SDK's options."""

import json
from pathlib import Path
from typing import Any, cast

import claude_agent_sdk as sdk

from counsel.claude.mcp_server import build_server
from counsel.claude.spec import MCP_SERVER, Callbacks, Resume, SessionSpec, ToolSpec
from counsel.claude.stream import PermissionRequest
from counsel.config.load import Config
from counsel.core.types import Json
from counsel.shell import sandbox
from counsel.shell.client import command_job

_ALWAYS = (
    *("--output-format=stream-json", "--input-format=stream-json", "--verbose"),
    *("--include-partial-messages", "--replay-user-messages", "--strict-mcp-config"),
    "--permission-prompt-tool=stdio",
)
_FROM_THE_SDK = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_AGENT_SDK_VERSION": sdk.__version__,
    "CLAUDE_CODE_SDK_READS_SESSION_STATE": "1",
}


def build_job(config: Config, spec: SessionSpec, folder: Path, resume: Resume) -> Json:
    """The prompt, settings and servers go to files in `folder`, since any user can read argv."""

    def saved(name: str, text: str) -> Path:
        (folder / name).touch(0o640)
        (folder / name).write_text(text, "utf-8", "replace")
        return folder / name

    for level in (folder.parent, folder):
        level.mkdir(mode=0o750, exist_ok=True)
    rules = {"allow": spec.allow, "ask": spec.ask, "deny": spec.deny}
    servers = {**spec.mcp_servers, MCP_SERVER: {"type": "sdk", "name": MCP_SERVER}}
    values = {
        "system-prompt-file": saved("prompt.md", "\n\n".join(filter(None, spec.prompt))),
        "settings": saved("settings.json", json.dumps({**spec.settings, "permissions": rules})),
        "mcp-config": saved("mcp.json", json.dumps({"mcpServers": servers})),
        "setting-sources": "project,local" if config.agent.trust_workspace else "",
        "disallowedTools": ",".join(spec.disabled_tools) or None,
        "permission-mode": spec.permission_mode,
        "model": spec.model,
        "effort": spec.effort,
        "resume": resume.session_id,
        "resume-session-at": resume.at,
    }
    command = [str(sandbox.claude_binary(config)), *_ALWAYS]
    command += [f"--{flag}={value}" for flag, value in values.items() if value is not None]
    command += [f"--plugin-dir={path}" for path in spec.plugins]
    if resume.as_copy:
        command.append("--fork-session")
    if "hooks" in spec.settings:
        command.append("--include-hook-events")  # so that a failing command can be logged
    job = command_job(config, command, _FROM_THE_SDK | spec.env, [*spec.read, *spec.plugins])
    if resume.session_id and not resume.as_copy:  # the original of a copy may be at work
        job["arguments"]["resumes"] = {"home": str(config.dirs.home), "session_id": resume.session_id}
    return job


def build_options(spec: SessionSpec, callbacks: Callbacks) -> sdk.ClaudeAgentOptions:
    """What the SDK sets up over the running process's input."""

    async def tools() -> list[ToolSpec]:
        return spec.tools

    server = build_server(tools, callbacks.call_tool)
    return sdk.ClaudeAgentOptions(
        # With a snapshot, a resumed session would keep its old persona.
        system_prompt={"type": "preset", "preset": "claude_code", "snapshot": False},
        can_use_tool=_permission_callback(callbacks),
        mcp_servers={MCP_SERVER: {"type": "sdk", "name": MCP_SERVER, "instance": server}},
        hooks={cast(Any, event): [_hook(event, callbacks)] for event in spec.hook_events},
    )


def _hook(event: str, callbacks: Callbacks) -> sdk.HookMatcher:
    async def run(data: Any, _tool_use_id: str | None, _context: Any) -> Any:
        return await callbacks.hook(event, data)

    return sdk.HookMatcher(hooks=[run], timeout=600)


def _permission_callback(callbacks: Callbacks) -> sdk.CanUseTool:
    async def can_use_tool(
        tool: str, arguments: Json, context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        request = PermissionRequest(
            tool, arguments, context.tool_use_id, context.decision_reason, context.agent_id
        )
        decision = await callbacks.may_use(request)
        if decision.allow:
            return sdk.PermissionResultAllow(updated_input=decision.updated_input)
        return sdk.PermissionResultDeny(message=decision.message, interrupt=decision.interrupt)

    return can_use_tool
