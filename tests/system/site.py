"""A team on a throwaway machine, set up as an operator would, against the stand-ins on the host."""

import shlex
from pathlib import Path

from counsel.config.paths import Paths
from counsel.testing import Agent, LocalDiscord, ScriptedModel, say, until, use
from counsel.testing.team import DUMMY_KEY
from tests.system.machine import Machine


class Site:
    """With a `user`, the team is that user's own, under `systemctl --user`."""

    def __init__(self, machine: Machine, discord: LocalDiscord, model: ScriptedModel, user: str = "root"):
        self.machine, self.discord, self.model, self.user = machine, discord, model, user
        self.chat = discord
        self.scope = "" if user == "root" else "--user"
        sockets = "/run/counsel" if user == "root" else f"/run/user/{machine.run('id -u', user)}/counsel"
        self.config = "/etc/counsel" if user == "root" else f"/home/{user}/.config/counsel"
        # Agent needs the sockets only.
        self.paths = Paths("system", Path(), Path(), machine.path(sockets))

    def run(self, script: str, stdin: str = "") -> str:
        return self.machine.run(script, self.user, stdin)

    def stand_in_flags(self, name: str) -> str:
        flags = ["--api-url", self.discord.api_url, "--gateway-url", self.discord.gateway_url]
        return shlex.join([*flags, "--env", f"ANTHROPIC_BASE_URL={self.model.url(name)}"])

    def add(self, name: str) -> "Service":
        """By flags alone. A second call runs the same command again."""
        if name not in self.discord.bots:
            self.discord.add_bot(name)
            self.discord.add_channel(name)
        self.run("umask 077; cat > key", DUMMY_KEY)
        flags = f"--token-file - --key-file key --channel {name} {self.stand_in_flags(name)}"
        self.run(f"counselctl add-agent {name} {flags}", self.discord.bots[name].token)
        return Service(self, name).wait_ready()


class Service(Agent):
    """An agent that systemd runs."""

    def __init__(self, site: Site, name: str) -> None:
        self.team, self.name, self.unit = site, name, f"counsel@{name}"
        self.bot, self.model = site.discord.bots[name], site.model[name]
        self.id = self.bot.id
        with site.discord.backend() as backend:
            self.channel = next(str(chat.id) for chat in backend.channels.values() if chat.name == name)

    def systemctl(self, verb: str) -> str:
        return self.team.run(f"systemctl {self.team.scope} {verb} {self.unit}")

    def show(self, key: str) -> str:
        return self.systemctl(f"show --value --property={key}")

    def journal(self, options: str = "") -> str:
        chosen = f"-t counsel-{self.name}" if self.team.scope else f"-u {self.unit}"
        return self.team.machine.run(f"journalctl --sync; journalctl --all {chosen} {options}")

    @property
    def pid(self) -> int:
        """Inside the machine."""
        return int(self.show("MainPID"))

    @property
    def is_running(self) -> bool:
        return self.show("ActiveState") in ("active", "activating", "reloading")

    @property
    def log(self) -> str:
        return self.journal()

    def wait_restarted(self, old_pid: int) -> None:
        until(lambda: self.pid not in (0, old_pid), f"systemd to restart {self.name}", timeout=150)
        self.wait_ready()

    def use(self, tool: str, /, **arguments: object) -> str:
        """What the model gets back from one call of a tool."""
        self.model.will(use(tool, **arguments), say("Done."))
        self.ask("Use a tool.")
        return next(request.results[0] for request in reversed(self.model.requests) if request.results)

    def bash(self, command: str) -> str:
        return self.use("Bash", command=command)

    def bash_in(self, chat_id: str, person: str, command: str) -> str:
        first = self.model.count
        self.model.will(use("Bash", command=command, timeout=600_000), say("Done."))
        self.team.discord.say(chat_id, "Run a command.", by=person)
        until(lambda: self.model.count > first + 1, "the command to end", timeout=600)
        self.wait_idle()
        return self.model.requests[-1].results[0]

    def add_config(self, text: str) -> None:
        """As an operator would: add lines to its YAML in place of the last ones added, and reload."""
        file = self.team.machine.path(self.team.run(f"ls {self.team.config}/agents/{self.name}.yaml"))
        file.write_text(file.read_text().partition("# Added\n")[0] + f"# Added\n{text}\n")
        before = self.journal().count("Reloaded the config")
        self.systemctl("reload")
        until(lambda: self.journal().count("Reloaded the config") > before, f"{self.name} to reload")

    def answers_knowing(self, earlier: str) -> bool:
        answer = self.ask("Still there?").text
        assert answer == "echo: Still there?", answer
        return earlier in self.model.requests[-1].text
