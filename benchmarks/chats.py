"""One agent in many chats: beside busy ones, with a cache that they share, and with hundreds asleep."""

from statistics import median

from benchmarks.gauges import Stopwatch, mebibytes
from counsel.core import caching
from counsel.testing import Team, say, until, use
from counsel.testing.processes import descendants
from counsel.testing.prompt_cache import PromptCache

_BUSY = 3
_ROUNDS, _MESSAGES = 5, 20


def beside_busy_chats(team: Team) -> tuple[float, float]:
    """A warm chat's median time to reply: alone, and while others run long commands. The two alternate."""
    discord = team.discord
    discord.front.rate_window = 0
    agent, stopwatch = team.add("alpha").start(), Stopwatch(discord)
    warm, *others = (discord.add_thread(agent.channel, f"thread {n}") for n in range(_BUSY + 1))
    alone, beside, workspace = [], [], agent.dirs.workspace

    def talk(round_: int) -> list[float]:
        """In a new session, so that each round's requests are equally long."""
        discord.command(warm, "alpha", "new").acknowledged()
        return [stopwatch.round_trip(warm, f"{round_} {n}") for n in range(_MESSAGES + 3)][3:]

    for round_ in range(_ROUNDS):
        alone += talk(2 * round_)
        agent.wait_idle()
        for chat_id in others:
            agent.model.will(use("Bash", command=f"touch {chat_id}; sleep 600", timeout=600_000))
            discord.say(chat_id, "Build it.")
            until((workspace / chat_id).exists)
            (workspace / chat_id).unlink()
        beside += talk(2 * round_ + 1)
        discord.command(agent.channel, "alpha", "stop", everything=True).acknowledged()
    return median(alone), median(beside)


def cached_at_first(team: Team) -> dict[str, int]:
    """Tokens of a DM's first request, after one turn in the home channel."""
    agent = team.add("alpha").start()
    cache = agent.model.cache = PromptCache(lambda: team.now)
    agent.ask("one")
    first = len(cache.bills)
    team.discord.say(team.discord.dm("alpha"), "two")
    team.discord.wait_for("echo: two")
    body, (_, usage) = agent.model.requests[first].body, cache.bills[first]
    without_messages = PromptCache(lambda: team.now).bill({**body, "messages": []}, [])
    return {"read": usage["cache_read_input_tokens"], "prefix": caching.size_of(without_messages)}


def asleep_after(team: Team, chats: int) -> dict[str, float]:
    """After a turn in one chat, and after one in each of many. A fifth of them are DMs."""
    discord = team.discord
    discord.front.rate_window = 0
    people = [discord.add_person(f"person{n}") for n in range(chats // 5)]
    agent = team.add("alpha", idle_sleep="0", allow={"users": people}, budget={"daily_usd": "off"}).start()
    agent.model.keep, agent.model.default = 1, say("Noted.")

    def size_asleep() -> float:
        agent.wait_idle()
        until(lambda: not descendants(agent.pid), "the agent to be one process")
        return mebibytes(agent.pid)

    agent.ask("one")
    before = size_asleep()
    for number in range(chats):
        person = people[number] if number < len(people) else None
        chat_id = discord.dm("alpha", person) if person else discord.add_thread(agent.channel, f"t{number}")
        discord.say(chat_id, "hello", by=person)
        if number % 2:
            discord.wait_for("Noted.", chat_id)
    return {"before": before, "after": size_asleep(), "answered": len(agent.said()) - 1}
