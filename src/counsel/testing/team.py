"""A team of real launchers, in a scratch COUNSEL_HOME, against a local chat platform and a scripted model."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import yaml

from counsel.chat.slack.manifest import manifest
from counsel.config.paths import Paths
from counsel.control import client
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.shell.network import isolation_obstacle
from counsel.testing import processes
from counsel.testing.discord.local import LocalDiscord
from counsel.testing.discord.records import Posted
from counsel.testing.discord.world import Bot
from counsel.testing.model import ScriptedModel
from counsel.testing.slack.local import LocalSlack
from counsel.testing.slack.world import App
from counsel.testing.waiting import is_at_rest, until

DUMMY_KEY = "dummy-key-for-the-scripted-model"


@cache
def can_isolate() -> bool:
    return isolation_obstacle() is None


class Team:
    def __init__(self, home: Path, *, forked: bool = True, **keys: Any) -> None:
        """`keys` go in counsel.yaml. Launchers that are not `forked` start slower, and keep the real time."""
        self.home, self.paths, self.is_forked = home.resolve(), Paths.under(home), forked
        self.platform: str = keys.get("platform", "discord")
        self.chat = LocalSlack() if self.platform == "slack" else LocalDiscord()
        self.model = ScriptedModel()
        self.agents: dict[str, Agent] = {}
        self.prepare: Callable[[], None] | None = None  # a module's function, run first in a forked launcher
        self.env = processes.clean_environment(self.home)
        self.keys: Json = {}
        endpoints = {"api_url": self.chat.api_url}
        if isinstance(self.chat, LocalDiscord):
            endpoints["gateway_url"] = self.chat.gateway_url
        self.configure(
            **{"server": self.chat.server_id, "owners": [self.chat.owner], self.platform: endpoints} | keys
        )
        self.write("credentials/team/anthropic-key", DUMMY_KEY)
        (self.home / processes.CLOCK_FILE).write_text("0")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for agent in self.agents.values():
            agent.kill()
        self.model.close()
        self.chat.close()

    @property
    def discord(self) -> LocalDiscord:
        assert isinstance(self.chat, LocalDiscord), "this team is on Slack: use team.chat or team.slack"
        return self.chat

    @property
    def slack(self) -> LocalSlack:
        assert isinstance(self.chat, LocalSlack), "this team is on Discord: use team.chat or team.discord"
        return self.chat

    def add_bot(self, name: str) -> Bot | App:
        """On Slack the app is made from Counsel's manifest, so that it has no scope or event to spare."""
        if isinstance(self.chat, LocalSlack):
            return self.chat.add_bot(name, manifest=manifest(name))
        return self.chat.add_bot(name)

    def write(self, name: str, text: str) -> Path:
        """A file in the config folder."""
        path = self.paths.config / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600 if name.startswith("credentials/") else 0o644)
        path.write_text(text, "utf-8")
        return path

    def configure(self, **keys: Any) -> None:
        self.keys |= keys
        self.write("counsel.yaml", yaml.safe_dump(self.keys))

    def add(self, name: str, **keys: Any) -> "Agent":
        """An agent with its bot and home channel, not started yet. `keys` go in its YAML."""
        self.agents[name] = Agent(self, name, keys)
        return self.agents[name]

    def start(self) -> None:
        """All that are not running, side by side."""
        for agent in [agent.launch() for agent in self.agents.values() if not agent.is_running]:
            agent.wait_ready()

    def ctl(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run `counselctl`, on the team's clock."""
        command = [*processes.counselctl(self.home), *arguments]
        return subprocess.run(command, env=self.env, input=stdin, text=True, capture_output=True, timeout=120)

    @property
    def now(self) -> float:
        return self.chat.world.clock.elapsed

    def advance(self, seconds: float, *, discord_too: bool = True, reload: bool = True) -> None:
        """Move the wall clock. Launchers are then reloaded, which makes them look at their timers."""
        assert self.is_forked, "only forked launchers have a clock that can be moved"
        self.chat.world.clock.offset += seconds * discord_too
        with (self.home / processes.CLOCK_FILE).open("r+") as file:
            offset = float(file.read()) + seconds
            os.pwrite(file.fileno(), f"{offset:<32f}".encode(), 0)
        for agent in self.agents.values():
            if reload and agent.is_running:
                agent.reload()


class Agent:
    def __init__(self, team: Team, name: str, keys: Json) -> None:
        self.team, self.name = team, name
        self.bot = team.chat.bots.get(name) or team.add_bot(name)
        self.id, self.mention = self.bot.id, f"<@{self.bot.id}>"
        self.channel: str = keys.get("home_channel") or team.chat.add_channel(name)
        self.model = team.model[name]
        self.dirs = team.paths.agent(name)
        self.keys: Json = {}
        self._log = team.home / f"{name}.log"
        self._process: processes.Executed | processes.Forked | None = None
        self.configure(**{"bot_id": self.id, "home_channel": self.channel} | keys)
        if isinstance(self.bot, App):
            self.set_secret("slack-bot-token", self.bot.token)
            self.set_secret("slack-app-token", self.bot.app_token)
        else:
            self.set_secret("discord-token", self.bot.token)

    def configure(self, **keys: Any) -> None:
        """Change keys in its YAML. A running agent needs `reload()`."""
        self.keys |= keys
        env = {"ANTHROPIC_BASE_URL": self.team.model.url(self.name), **self.keys.get("env", {})}
        env = {name: value for name, value in env.items() if value is not None}
        written = {**self.keys, "env": env}
        if not can_isolate():  # the default mode would refuse to start
            written["network"] = {"mode": "open", **written.get("network", {})}
        self.team.write(f"agents/{self.name}.yaml", yaml.safe_dump(written))

    def set_secret(self, name: str, value: str) -> None:
        self.team.write(f"credentials/agents/{self.name}/{name}", value)

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} has not been started"
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.exit_code is None

    @property
    def log(self) -> str:
        return self._log.read_text("utf-8", "replace") if self._log.exists() else ""

    @property
    def claude_pids(self) -> list[int]:
        return [pid for pid, name in processes.descendants(self.pid).items() if name == "claude"]

    def launch(self) -> Self:
        """Start without waiting."""
        team = self.team
        if team.is_forked:
            self._process = processes.Forked(self.name, team.env, self._log, team.prepare)
        else:
            self._process = processes.Executed(self.name, team.env, self._log)
        return self

    def wait_ready(self) -> Self:
        def is_ready() -> bool:
            assert self.is_running, f"{self.name} exited:\n{self.log}"
            with suppress(CounselError):
                status = self.status()
                return bool(
                    status["state"] not in ("starting", "catching up") and status["discord"]["connected"]
                )
            return False

        until(is_ready, f"{self.name} to be ready")
        return self

    def start(self) -> Self:
        return self.launch().wait_ready()

    def wait_exit(self) -> int:
        until(lambda: not self.is_running, f"{self.name} to exit")
        assert self._process and self._process.exit_code is not None
        return self._process.exit_code

    def stop(self) -> int:
        os.kill(self.pid, signal.SIGTERM)
        return self.wait_exit()

    def kill(self) -> None:
        """kill -9, and wait for its Claude to follow."""
        if self.is_running:
            below = processes.descendants(self.pid)
            os.kill(self.pid, signal.SIGKILL)
            self.wait_exit()
            until(lambda: not any(map(processes.is_alive, below)), f"the end of {below}")

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def control(self, method: str, /, **params: Any) -> Any:
        """One request on its control socket."""
        return client.request(self.team.paths.socket(self.name), method, params)

    def status(self) -> Json:
        return dict(self.control("status"))

    def reload(self) -> None:
        self.control("reload")

    def call(self, tool: str, /, **arguments: Any) -> str:
        """As `counselctl call`. A tool error is raised as CounselError."""
        result = self.control("call", tool=tool, arguments=arguments)
        if result["is_error"]:
            raise CounselError(result["text"])
        return str(result["text"])

    def wait_idle(self) -> None:
        """Until it has taken in what was said so far, has nothing left to run, and has posted all."""
        chat = self.team.chat
        if isinstance(chat, LocalSlack):

            def is_idle() -> bool:
                before, status = chat.has_delivered(self.name), self.status()
                return before and is_at_rest(status, None) and chat.has_delivered(self.name)

            until(is_idle, f"{self.name} to be idle")
            return
        sent = chat.last_event(self.name)
        until(lambda: is_at_rest(self.status(), sent), f"{self.name} to be idle")

    def hear(self, text: str, **options: Any) -> Posted:
        """The owner writes in its home channel. `options` are those of `team.chat.say`."""
        return self.team.chat.say(self.channel, text, **options)

    def see_typing(self, chat_id: str | None = None, *, by: str | None = None) -> None:
        """The owner, or `by`, begins to type in a chat of the server. Default: its home channel."""
        if self.team.platform == "slack":
            return  # Slack does not tell an app who is typing
        discord = self.team.discord
        where = {"guild_id": discord.server_id, "channel_id": chat_id or self.channel}
        with discord.backend() as backend:
            backend.emit("TYPING_START", {**where, "user_id": by or discord.owner, "timestamp": 0})

    def ask(self, text: str, **options: Any) -> Posted:
        """`hear`, wait until it is idle, and return its last message there."""
        asked = self.hear(text, **options)
        until(lambda: self.team.chat.messages(self.channel, by=self.id, after=asked.id), "an answer")
        self.wait_idle()
        return self.team.chat.messages(self.channel, by=self.id, after=asked.id)[-1]

    def posts(self, chat_id: str | None = None) -> list[Posted]:
        """In one chat, or in all."""
        return self.team.chat.messages(chat_id, by=self.id)

    def said(self, chat_id: str | None = None) -> list[str]:
        return [post.text for post in self.posts(chat_id) if not post.is_notice]

    def notices(self, chat_id: str | None = None) -> list[str]:
        return [post.text for post in self.posts(chat_id) if post.is_notice]
