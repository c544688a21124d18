import os
import signal

import click

from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument, ask


@click.command()
@agent_argument()
@click.option(
    "--channel",
    is_flag=True,
    envvar="COUNSEL_CHANNEL",
    help="Take over: the client gets the agent's messages, by Claude Code's channel protocol. "
    "COUNSEL_CHANNEL=1 does the same.",
)
def command(name: str, channel: bool) -> None:
    """Serve an agent's tools to an MCP client, over stdio.

    The agent must be running. With --channel its own Claude sleeps until the client leaves, and then
    takes back what was not answered.
    """
    if ask(name, "status").get("channel") and channel:
        raise CounselError(f"Another terminal has taken over {name}. Close it first, or leave out --channel.")

    import asyncio

    from counsel.ctl.mcp_bridge import Bridge, ChannelBridge

    async def serve() -> None:
        await (ChannelBridge if channel else Bridge)(name).serve()
        # A thread may still wait on the launcher, which must see at once that the client has left.
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a read of stdin cannot be cancelled
    asyncio.run(serve())
