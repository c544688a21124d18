"""What a click, a trigger and a save cost in a large registry: python -m benchmarks.registry [ENTRIES]

A real launcher holds the entries: two fifths are actions, two fifths buttons, and a fifth message
triggers with patterns. Clicks and triggers are timed inside the local Discord, to the bot's post.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gauges import Stopwatch, mebibytes
from counsel.testing import Team

SAMPLES = 60


def action(number: int, note: str = "") -> dict:
    params = {"content": "echo: {{message.content}}"}
    return {"key": f"a{number}", "kind": "message_send", "params": params, "description": note}


def trigger(number: int, note: str = "") -> dict:
    pattern = rf"^!command{number} (\w+)"
    return {
        "key": f"t{number}",
        "event": "message",
        "match": pattern,
        "action": f"a{number}",
        "description": note,
    }


def measure(entries: int) -> dict[str, float]:
    """Times are medians, in milliseconds."""
    fifth = entries // 5
    with tempfile.TemporaryDirectory() as folder, Team(Path(folder), forked=False) as team:
        discord, agent = team.discord, team.add("alpha", manage_server=True).start()
        discord.front.rate_window = 0
        stopwatch, lounge = Stopwatch(discord), discord.add_channel("lounge")

        def save(**sections: list[dict]) -> float:
            began = time.perf_counter()
            agent.call("registry_save", **sections)
            return time.perf_counter() - began

        def click(number: int) -> float:
            key, text = f"b{number * 37 % fifth}", f"panel {number}"
            params = {"channel_id": lounge, "content": text, "components": [key]}
            agent.call("guild_change", kind="message_send", params=params)
            panel, member = discord.messages(lounge)[-1], discord.add_person(f"member{number}")
            return stopwatch.time(text, lambda: discord.click(panel, "Go", by=member))

        filling = save(
            actions=[action(n) for n in range(2 * fifth)],
            components=[{"key": f"b{n}", "label": "Go", "action": f"a{n}"} for n in range(2 * fifth)],
            triggers=[trigger(n) for n in range(fifth)],
        )
        samples = range(SAMPLES)
        times = {
            "click_ms": [click(n) for n in samples],
            "trigger_ms": [stopwatch.round_trip(lounge, f"!command{n * 37 % fifth} n{n}") for n in samples],
            "save_action_ms": [save(actions=[action(n * 37 % fifth, str(n))]) for n in samples],
            "save_trigger_ms": [save(triggers=[trigger(n * 37 % fifth, str(n))]) for n in samples],
            "first_trigger_after_a_save_ms": [stopwatch.round_trip(lounge, "!command0 again")],
            "save_all_ms": [filling],
        }
        figures = {name: round(statistics.median(found) * 1000, 2) for name, found in times.items()}
        return {"entries": entries, **figures, "rss_mib": round(mebibytes(agent.pid, with_descendants=False))}


if __name__ == "__main__":
    print(json.dumps(measure(int(sys.argv[1]) if sys.argv[1:] else 5000), indent=2))
