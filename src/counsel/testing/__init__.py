"""A local Discord, a local Slack and a scripted model on loopback, and real launchers to run against them.

They serve the demo, Counsel's tests and yours. Install the `demo` extra; see docs/testing.md.
"""

from counsel.testing.discord.local import LocalDiscord
from counsel.testing.discord.records import Answer, Posted
from counsel.testing.model import ScriptedModel
from counsel.testing.script import Gate, Request, Step, echo, fail, hang, refuse, reply, say, use
from counsel.testing.slack.local import LocalSlack
from counsel.testing.team import Agent, Team
from counsel.testing.waiting import until

__all__ = [
    "Agent",
    "Answer",
    "Gate",
    "LocalDiscord",
    "LocalSlack",
    "Posted",
    "Request",
    "ScriptedModel",
    "Step",
    "Team",
    "echo",
    "fail",
    "hang",
    "refuse",
    "reply",
    "say",
    "until",
    "use",
]
