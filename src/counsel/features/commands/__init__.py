"""The agent's slash command. None of it needs the model, so it works while Claude hangs."""

from counsel.core.types import Json
from counsel.features.commands.brakes import Brakes
from counsel.features.commands.overview import Overview
from counsel.features.commands.session import Sessions
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime

_TEXT, _SWITCH = 3, 5


def _all(description: str) -> list[Json]:
    return [{"type": _SWITCH, "name": "all", "description": description}]


def setup(runtime: Runtime) -> None:
    brakes, sessions, overview = Brakes(runtime), Sessions(runtime), Overview(runtime)
    command = runtime.interactions.command
    model = {"type": _TEXT, "name": "name", "description": "Such as sonnet or opus, or default"}
    command("status", "Show what the agent is doing", overview.status, who=Who.LISTED)
    command("team", "Show every agent on this host", overview.team, who=Who.LISTED)
    command(
        "stop",
        "End the turn and all that it started",
        brakes.stop,
        who=Who.LISTED,
        options=_all("Halt the whole team until it is resumed"),
    )
    command("pause", "Hold new messages until it is resumed", brakes.pause, who=Who.OWNER)
    command(
        "resume",
        "End a pause or the team's halt",
        brakes.resume,
        who=Who.OWNER,
        options=_all("End the halt, and not the pause"),
    )
    command("new", "Start a fresh conversation", sessions.new, who=Who.LISTED)
    command("compact", "Summarise the conversation, to make it cheaper", sessions.compact, who=Who.LISTED)
    command("model", "Show or change the model", sessions.model, who=Who.LISTED, options=[model])
