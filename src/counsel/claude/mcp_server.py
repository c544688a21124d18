"""A tool table as an MCP server."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from counsel import __version__
from counsel.claude.spec import MCP_SERVER, ToolResult, ToolSpec
from counsel.core.types import Json


def build_server(
    tools: Callable[[], Awaitable[Sequence[ToolSpec]]],
    call: Callable[[str, Json], Awaitable[ToolResult]],
    instructions: str | None = None,
) -> Server[Any]:
    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in await tools()])

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await call(params.name, params.arguments or {})
        content = [{"type": "text", "text": result.text}, *result.blocks]
        return types.CallToolResult.model_validate({"content": content, "isError": result.is_error})

    return Server(
        MCP_SERVER,
        version=__version__,
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _describe(tool: ToolSpec) -> types.Tool:
    meta = {"anthropic/alwaysLoad": True} if tool.everyday else None
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, _meta=meta)
