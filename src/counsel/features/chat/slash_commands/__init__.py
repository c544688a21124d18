"""The agent's slash command. None of it needs the model, so it works while Claude hangs."""

from counsel.features.chat.slash_commands.brakes import Brakes
from counsel.features.chat.slash_commands.help import Help
from counsel.features.chat.slash_commands.overview import Overview
from counsel.features.chat.slash_commands.session import Sessions
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    brakes, sessions, overview = Brakes(runtime), Sessions(runtime), Overview(runtime)
    command = runtime.interactions.command
    command("help", "Show what you can do", Help(runtime).show, who=Who.ANYONE, for_guests=True)
    command("status", "Show what the agent is doing", overview.status, who=Who.LISTED)
    command("team", "Show every agent on this host", overview.team, who=Who.LISTED)
    for name, description, handler in (
        ("stop", "End this chat's turn and all that it started", brakes.stop),
        ("new", "Start a fresh conversation in this chat", sessions.new),
        ("compact", "Summarise this chat's conversation, to make it cheaper", sessions.compact),
    ):
        command(name, description, handler, who=Who.LISTED, for_guests=True)
    command("pause", "Hold new messages until it is resumed", brakes.pause, who=Who.OWNER)
    command(
        "resume",
        "End a pause or the team's halt",
        brakes.resume,
        who=Who.OWNER,
    )
    command("model", "Show or change the model", sessions.model, who=Who.LISTED)
