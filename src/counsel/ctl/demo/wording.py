"""What the demo itself says, in Counsel's markup."""

INTRO = (
    "Two agents, **lead** and **engineer**, each with a real launcher and the real Claude Code. "
    "{platform} is a local stand-in, and this terminal is your client."
)
SCRIPTED = (
    "**The model is scripted:** it matches keywords, nothing is spent, and any cost shown is made up. "
    "For the real model, set `ANTHROPIC_API_KEY` and add `--live`."
)
LIVE = "**The model is live,** on your `ANTHROPIC_API_KEY`. The team stops once it has spent ${budget}."
NO_SANDBOX = "**Claude runs without its sandbox here.** A command that you approve can do all that you can."
DASHBOARD = "Watch them in the dashboard. This link works once; `/lead dashboard` gives another.\n{link}"
FIRST_HINT = "Write anything, or press Enter to send the suggestion. `/help` shows more, and Ctrl-D leaves."
GOODBYE = "The agents are stopped and their files removed. For a real one: `counselctl add-agent NAME`"

AS_OWNER = "You are the owner, with full powers."
AS_COLLEAGUE = "You are {name}, who has `powers: report`: the agents read and answer, and ask about all else."

TOUR_CLICK = "1"
TOUR = (
    "hello",
    "remember that we ship on Fridays",
    "@engineer when do we ship?",
    "have the engineer check the disk space",
    TOUR_CLICK,
    "#dm note that my salary review is on Monday",
    "/as ivan",
    "#lead when is the salary review?",
    "/as owner",
    "set a goal to write the release notes",
    TOUR_CLICK,
    "/lead team",
)

THREADS_HELP = "`> TEXT`           reply in the last thread; other text begins a new conversation\n"
HELP = """\
`TEXT`             write in this channel
{more}`@engineer TEXT`   write to another agent
`#engineer`, `#dm` go to another channel, or to your DM with this agent
`/as ivan`         write as a colleague with fewer powers, until `/as owner`
`1` or `Deny`        press a button, by number or label
`/lead status`     a slash command: {commands}
`/lead stop all`   an option is `NAME:VALUE`, or the name of a switch
`/kill`            kill -9 this channel's agent, and start it again
`/log`             the last lines of its log
`/quit`            leave
In another terminal, try: `COUNSEL_HOME={home} {counselctl} status`"""
