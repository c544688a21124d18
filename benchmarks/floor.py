"""The least bridge that answers a message: discord.py and the Agent SDK, with no storage and no sandbox.

Its settings come from the environment. SIGUSR1 ends its Claude, and the next message resumes the session.
"""

import asyncio
import os
import signal

import claude_agent_sdk as sdk
import discord
import sdnotify
import yarl

discord.http.Route.BASE = os.environ["API_URL"]
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(os.environ["GATEWAY_URL"])
bot = discord.Client(
    intents=discord.Intents(guilds=True, messages=True, message_content=True), guild_ready_timeout=0.001
)
inbox: asyncio.Queue[discord.Message | None] = asyncio.Queue()


@sdk.tool("reply", "Post in a Discord chat.", {"chat_id": str, "text": str})
async def reply(arguments):
    await bot.get_partial_messageable(int(arguments["chat_id"])).send(arguments["text"])
    return {"content": [{"type": "text", "text": "sent"}]}


async def converse():
    options = sdk.ClaudeAgentOptions(
        system_prompt={"type": "preset", "preset": "claude_code"},
        mcp_servers={"counsel": sdk.create_sdk_mcp_server("counsel", tools=[reply])},
        allowed_tools=["mcp__counsel__reply"],
        permission_mode="default",
        setting_sources=[],
    )
    while message := await inbox.get():
        async with sdk.ClaudeSDKClient(options) as claude:
            while message:
                await claude.query(
                    f'<channel source="discord" chat_id="{message.channel.id}">{message.content}</channel>'
                )
                async for event in claude.receive_response():
                    options.resume = getattr(event, "session_id", options.resume)
                message = await inbox.get()


@bot.event
async def on_ready():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, inbox.put_nowait, None)
    sdnotify.SystemdNotifier().notify("READY=1")
    await converse()


@bot.event
async def on_message(message):
    if not message.author.bot:
        inbox.put_nowait(message)


bot.run(os.environ["BOT_TOKEN"], log_handler=None)
