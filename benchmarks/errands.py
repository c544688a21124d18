"""A team with every feature on, a model that does as it is told, and things to ask of them."""

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.soak_services import Services
from counsel.testing import Agent, Request, Step, Team, say, use
from tests.features.chat.images.image_api import KEY, picture
from tests.features.chat.voice.test_whisper import spoken
from tests.features.triggers.events.senders import CI, SECRET, build

_OWN_TOOL = '''
from counsel import tool

@tool
def double(number: int) -> int:
    """Double a number."""
    return 2 * number
'''
_REGISTRY = """
actions:
  - {key: greet, kind: message_send, params: {channel_id: "{{channel.id}}", content: "Hello, {{user.name}}"}}
triggers:
  - {key: hello, event: message, match: "^!hello", action: greet}
"""
# What the model does about a message that begins with the word.
_ORDERS: dict[str, Callable[[str, str], Step]] = {
    "chat": lambda chat, text: use("reply", chat_id=chat, text=text * 200),
    "shell": lambda *_: use("Bash", command="ls -R ~ | wc -l"),
    "dawdle": lambda *_: use("Bash", command="sleep 25"),
    "background": lambda *_: use("Bash", command="sleep 2", run_in_background=True),
    "risky": lambda _, text: use("Bash", command=f"touch risky  # {text}"),
    "remember": lambda _, text: use("remember", text=text, scope="note") + use("recall", query=text),
    "share": lambda _, text: use("remember", text=text, scope="shared"),
    "delegate": lambda _, text: use("delegate", to="engineer", task=f"finish {text}", deadline="10m"),
    "finish": lambda _, text: use("finish_task", result=f"Did {text}"),
    "fetch": lambda _, text: use("Bash", command=f"curl -sS --proxytunnel {text.split()[1]}"),
    "hand-off": lambda chat, text: use("reply", chat_id=chat, text=f"@reviewer look at {text}"),
    "schedule": lambda *_: use("schedule_create", prompt="shell", after="1m"),
    "imagine": lambda _, text: use("imagine", prompt=text),
    "own-tool": lambda *_: use("double", number=21),
    "other-server": lambda *_: use("mcp__time__get_current_time", timezone="UTC"),
}
_PAGES = ("/", "/needs", "/agents/lead", "/tasks", "/goals", "/spend", "/people", "/memory", "/automation")


def obey(request: Request) -> Step:
    steps = [
        order(envelope["chat_id"], envelope["text"])
        for envelope in request.envelopes
        if (order := _ORDERS.get(envelope["text"].partition(" ")[0]))
    ]
    return sum(steps, Step()) if steps else say("Done.")


class Errands:
    def __init__(self, team: Team, services: Services, dice: random.Random) -> None:
        self._team = team
        self._discord = team.discord
        self._services = services
        self._dice = dice
        self._voice_note = spoken("Please restart the web server.")
        self.count = 0
        plenty = {"daily_usd": 10_000}
        hook = {"PostToolUse": [{"hooks": [{"command": "cat >/dev/null"}]}]}
        caps = {"budget": plenty, "max_bot_turns": 100, "max_event_turns": 1000}
        team.configure(budget=plenty, defaults={"idle_sleep": "20s", "hooks": hook, **caps})
        team.write("tools/double.py", _OWN_TOOL)
        self.lead = team.add(
            "lead",
            manage_server=True,
            tools=["double.py"],
            mcp_servers={"time": {"command": str(Path(sys.executable).with_name("mcp-server-time"))}},
            images={
                "url": services.images.url,
                "model": "gpt-image-1",
                "secret": "image-key",
                "daily_limit": 1000,
            },
            allow={"dms": "pairing"},
            memory={"note_interval": "1m"} | services.synced_memory,
            network={"mode": "listed", "allow": [services.site.address]},
            webhooks={"ci": CI},
        )
        self.lead.set_secret("ci-hook", SECRET)
        self.lead.set_secret("image-key", KEY)
        self.engineer = team.add("engineer", threads="separate", permissions={"ask": ["Bash(touch *)"]})
        self.reviewer = team.add("reviewer")
        for agent in team.agents.values():
            agent.model.default, agent.model.keep = obey, 1
        team.start()
        (registry := team.home / "registry.yaml").write_text(_REGISTRY)
        team.ctl("registry", "import", "lead", str(registry)).check_returncode()
        self._member = self._discord.add_person("member")

    def run_one(self) -> None:
        self.count += 1
        self._answer_approvals()
        others = (
            *(self._thread, self._photo, self._as_a_stranger, self._slash, self._from_a_shell, self._fetch),
            *(self._webhook, self._notify, self._look_at_the_dashboard, self._speak, self._remember_far_away),
        )
        errand = self._dice.choice(
            [*(order for order in _ORDERS if order not in ("fetch", "finish")), *others]
        )
        if callable(errand):
            errand()
        elif errand in ("risky", "dawdle"):
            self.engineer.hear(f"{errand} {self.count}")
        else:
            chat = self._dice.choice([self.lead.channel, self._discord.dm("lead")])
            self._discord.say(chat, f"{errand} {self.count} ")

    def finish(self) -> None:
        """Until nobody has anything to do."""
        for agent in self._team.agents.values():
            agent.hear("That is all for now")  # resets the count of bot turns
        while self._answer_approvals() or not all(map(_is_asleep, self._team.agents.values())):
            time.sleep(1)

    def _answer_approvals(self) -> bool:
        cards = [post for post in self.engineer.posts(self.engineer.channel) if "Deny" in post.buttons]
        for card in cards:
            self._discord.click(card, self._dice.choice(["Allow once", "Deny"]))
        return bool(cards)

    def _thread(self) -> None:
        self._discord.say(self._discord.add_thread(self.engineer.channel, f"topic {self.count}"), "shell")

    def _photo(self) -> None:
        self.lead.hear("look", files={"photo.png": picture(self.count % 256)})

    def _as_a_stranger(self) -> None:
        self.lead.hear("!hello", by=self._member)
        self._discord.say(self._discord.dm("lead", self._member), "let me in", by=self._member)

    def _slash(self) -> None:
        agent = self._dice.choice(list(self._team.agents.values()))
        name = self._dice.choice(["status", "team", "cost", "memory", "approvals", "compact", "new", "stop"])
        if agent.is_running and agent.status()["discord"]["connected"]:
            self._discord.command(agent.channel, agent.name, name)

    def _from_a_shell(self) -> None:
        self._team.ctl(*self._dice.choice([("status",), ("cost",), ("memory", "search", "share")]))

    def _fetch(self) -> None:
        """The proxy lets one port through, and refuses the other."""
        self.lead.hear(f"fetch {self._dice.choice([self._services.site.url, self._services.images.url])}")

    def _webhook(self) -> None:
        payload = build(self._dice.choice(["success", "failure"]), self.count)
        assert self._services.listener.github("lead/ci", payload, f"delivery-{self.count}")[0] == 202

    def _notify(self) -> None:
        self._team.ctl("notify", "engineer", f"Backup {self.count} has failed").check_returncode()

    def _look_at_the_dashboard(self) -> None:
        visitor = self._services.visitor
        assert visitor.get(self._dice.choice(_PAGES)).status == 200
        assert visitor.get("/metrics", Authorization=f"Bearer {self._services.metrics_token}").status == 200

    def _speak(self) -> None:
        self._discord.speak(self.lead.channel, self._voice_note, 2)

    def _remember_far_away(self) -> None:
        self._services.far_agent.call("remember", text=f"Far fact {self.count}", scope="shared")


def _is_asleep(agent: Agent) -> bool:
    status = agent.status()
    return status["state"] == "asleep" and not (status["queue"] or status["unsent"] or agent.claude_pids)
