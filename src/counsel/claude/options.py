"""A session's spec, as the Agent SDK's options."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import claude_agent_sdk as sdk

from counsel.claude import sandbox
from counsel.claude.events import PermissionRequest
from counsel.claude.mcp_server import build_server
from counsel.claude.spec import MCP_SERVER, Callbacks, SessionSpec, ToolSpec
from counsel.config.load import Config
from counsel.core.limits import MIB
from counsel.core.types import Json


def build_options(
    config: Config, spec: SessionSpec, callbacks: Callbacks, folder: Path, stderr: Callable[[str], None]
) -> sdk.ClaudeAgentOptions:
    """The prompt, settings and servers go to files in `folder`, since any user can read argv."""

    def saved(name: str, text: str) -> str:
        (folder / name).write_text(text, "utf-8", "replace")
        return str(folder / name)

    async def tools() -> list[ToolSpec]:
        return spec.tools

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    rules = {"allow": spec.allow, "ask": spec.ask, "deny": spec.deny}
    extra: dict[str, str | None] = {
        "append-system-prompt-file": saved("prompt.md", "\n\n".join(filter(None, spec.prompt))),
        "replay-user-messages": None,
    }
    if spec.mcp_servers:
        extra["mcp-config"] = saved("mcp.json", json.dumps({"mcpServers": spec.mcp_servers}))
    granted = sandbox.grants(config, [*spec.read, *spec.plugins]) if config.agent.sandbox.enabled else None
    server = build_server(tools, callbacks.call_tool)
    return sdk.ClaudeAgentOptions(
        cli_path=sandbox.WRAPPER,
        env=sandbox.wrapper_environment(sandbox.claude_binary(config), spec.env, granted),
        cwd=config.dirs.workspace,
        model=spec.model,
        # With a snapshot, a resumed session would keep its old persona.
        system_prompt={"type": "preset", "preset": "claude_code", "snapshot": False},
        settings=saved("settings.json", json.dumps({**spec.settings, "permissions": rules})),
        setting_sources=["project", "local"] if config.agent.trust_workspace else [],
        permission_mode="default",
        can_use_tool=_permission_callback(callbacks),
        disallowed_tools=spec.disabled_tools,
        mcp_servers={MCP_SERVER: {"type": "sdk", "name": MCP_SERVER, "instance": server}},
        strict_mcp_config=True,
        plugins=[{"type": "local", "path": str(path)} for path in spec.plugins],
        hooks={cast(Any, event): [_hook(event, callbacks)] for event in spec.hook_events},
        include_partial_messages=True,
        include_hook_events="hooks" in spec.settings,  # so that a failing command can be logged
        max_buffer_size=64 * MIB,  # images come back in one line
        extra_args=extra,
        stderr=stderr,
    )


def _hook(event: str, callbacks: Callbacks) -> sdk.HookMatcher:
    async def run(data: Any, _tool_use_id: str | None, _context: Any) -> Any:
        return await callbacks.hook(event, data)

    return sdk.HookMatcher(hooks=[run], timeout=600)


def _permission_callback(callbacks: Callbacks) -> sdk.CanUseTool:
    async def can_use_tool(
        tool: str, arguments: Json, context: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        request = PermissionRequest(tool, arguments, context.tool_use_id, context.decision_reason)
        decision = await callbacks.may_use(request)
        if decision.allow:
            return sdk.PermissionResultAllow(updated_input=decision.updated_input)
        return sdk.PermissionResultDeny(message=decision.message, interrupt=decision.interrupt)

    return can_use_tool
