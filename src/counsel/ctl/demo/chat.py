"""Does with a typed line what a chat client would, and waits for the team to come to rest."""

import re
import time
from collections.abc import Callable

from counsel.config.problems import suggest
from counsel.core.errors import CounselError
from counsel.core.splitting import units
from counsel.core.types import Json
from counsel.ctl.demo import wording
from counsel.ctl.demo.clients import client_of
from counsel.ctl.demo.feed import Feed
from counsel.ctl.demo.screen import Screen
from counsel.ctl.demo.script import LEAD
from counsel.ctl.demo.stage import COLLEAGUE, log_tail, start
from counsel.runtime.board import Board
from counsel.testing import Agent, Posted, Team, until
from counsel.testing.processes import BIN

_LABELS = {**dict.fromkeys(("yes", "y", "allow", "approve"), "allow once"), "no": "deny", "n": "deny"}
_OWN_COMMANDS = ("as", "help", "kill", "log", "quit")
_LOOK_EVERY = 0.1
_IN_THREAD = ">"


class Chat:
    def __init__(self, team: Team, screen: Screen) -> None:
        self._team, self._client, self._screen = team, client_of(team), screen
        self._agent = team.agents[LEAD]  # whose channel the user is in
        self._feed = Feed(team, screen, self._agent.channel)
        self._doing, self._is_on_slack = "", team.platform == "slack"
        self._people: dict[str, str] = {"owner": team.chat.owner, COLLEAGUE: next(iter(team.keys["people"]))}
        self._person, self._is_in_dm = "owner", False
        self.show_news = self._feed.show_news

    @property
    def prompt(self) -> str:
        who = "" if self._person == "owner" else f"{self._person} in "
        return f"{who}{'DM with ' if self._is_in_dm else '#'}{self._agent.name} › "

    @property
    def _by(self) -> str:
        return self._people[self._person]

    @property
    def _chat_id(self) -> str:
        return self._team.chat.dm(self._agent.name, self._by) if self._is_in_dm else self._agent.channel

    @property
    def awaits_click(self) -> bool:
        return any("Deny" in post.buttons for post in self._feed.with_buttons())

    def has_news(self) -> bool:
        return bool(self._feed.news())

    def completions(self) -> list[str]:
        lines = ["#dm", *(f"/{name}" for name in _OWN_COMMANDS)]
        for name, agent in self._team.agents.items():
            lines += [
                f"@{name} ",
                f"#{name}",
                *(f"/{name} {subcommand}" for subcommand in self._client.subcommands(agent)),
            ]
        return lines

    def take(self, line: str) -> bool:
        """False if the user leaves."""
        if line.lower() in ("/quit", "/exit"):
            return False
        try:
            if re.match(r"/[\w?]*(\s|$)", line):
                self._command(line[1:])
            elif found := re.fullmatch(r"#([a-z]+)(?:\s+(.*))?", line, re.IGNORECASE):
                self._go_to(found[1].lower(), found[2])
            elif button := self._button(line):
                if button[1] == "Deny with a reason":
                    raise CounselError("That button opens a form, which the demo cannot show. Type `Deny`.")
                self._feed.expect_edit(button[0])
                self._team.chat.click(*button, by=self._by).acknowledged()
            else:
                self._say(line)
        except (CounselError, TimeoutError) as error:
            self._screen.note(str(error))
        return True

    def follow(self, until: Callable[[], bool] = bool) -> None:
        """Show what comes until the team rests. One agent can wake the other, so that takes two looks."""
        earlier = None
        with self._screen.busy(lambda: self._doing):
            while not until():
                mark = self._resting_at()
                self.show_news()
                if mark and mark == earlier:
                    break
                earlier = mark
                time.sleep(_LOOK_EVERY)
        self._doing = ""

    def _resting_at(self) -> list[int] | None:
        """How far each agent has heard, if none has anything left to do."""
        statuses = [_status(agent) for agent in self._team.agents.values()]
        working = [status["name"] for status in statuses if status["state"] == "working"]
        self._doing = f"{' and '.join(working)} {'are' if working[1:] else 'is'} working" if working else ""
        is_resting = all(map(self._is_at_rest, statuses))
        return [status["discord"]["sequence"] for status in statuses] if is_resting else None

    def _is_at_rest(self, status: Json) -> bool:
        """Its card, which `/lead team` shows, follows a moment after its status."""
        card = Board(self._team.paths).card(status["name"])
        is_shown_working = card.get("health", {}).get("state") == "working"
        if not self._client.is_at_rest(status) or is_shown_working:
            return False
        goals = self._team.agents[status["name"]].control("goals")
        is_between_rounds = any(goal["state"] == "working" and not goal["every"] for goal in goals)
        return not is_between_rounds or bool(status["approvals"] or status["paused"] or status["halted"])

    def _say(self, text: str) -> None:
        for name, agent in self._team.agents.items():
            text = re.sub(rf"(?<!\S)@{name}\b", agent.mention, text, flags=re.IGNORECASE)
        if units(text) > (most := self._client.longest_message):
            platform = self._team.platform.capitalize()
            raise CounselError(f"{platform} takes {most} characters in a message. Send it in parts.")
        chat_id = self._chat_id
        if self._is_on_slack and text.startswith(_IN_THREAD):
            if not self._feed.thread:
                raise CounselError(f"There is no thread yet. Write without `{_IN_THREAD}` to begin one.")
            chat_id, text = self._feed.thread, text.removeprefix(_IN_THREAD).strip()
        self._feed.place = self._team.chat.say(chat_id, text, by=self._by).chat_id

    def _go_to(self, name: str, text: str | None) -> None:
        if name != "dm" and name not in self._team.agents:
            raise CounselError(f"There is no channel #{name[:40]}. {suggest(name[:40], self._team.agents)}")
        self._agent, self._is_in_dm = self._team.agents.get(name, self._agent), name == "dm"
        if text:
            self._say(text)
        elif self._is_in_dm:
            self._screen.note(f"You are in your DM with {self._agent.name}, which is private.")
        else:
            self._screen.note(f"You are in #{name}, where {name} answers without a mention.")

    def _button(self, line: str) -> tuple[Posted, str] | None:
        """A number counts in the newest message that has buttons, and a label in any."""
        posts, wanted = self._feed.with_buttons(), line.lower().strip("[].!")
        for post in posts:
            for number, label in enumerate(post.buttons, 1):
                is_named = label.lower() in (wanted, _LABELS.get(wanted))
                if is_named or (post is posts[0] and wanted == str(number)):
                    return post, label
        if posts and re.fullmatch(r"[0-9]{1,2}", wanted):
            raise CounselError(f"There is no button {wanted}. Choose from 1 to {len(posts[0].buttons)}.")
        return None

    def _command(self, text: str) -> None:
        first, _, rest = text.partition(" ")
        agent = self._agent
        match first.lower():
            case "help" | "?" | "":
                commands = ", ".join(self._client.subcommands(agent))
                places = {"home": self._team.home, "counselctl": BIN / "counselctl"}
                more = wording.THREADS_HELP * self._is_on_slack
                self._screen.note(wording.HELP.format(commands=commands, more=more, **places))
            case "as":
                self._become(rest.strip().lower())
            case "kill":
                self._kill(self._team.agents.get(rest.strip(), agent))
            case "log":
                self._screen.note(f"```\n{log_tail(self._team.agents.get(rest.strip(), agent))}\n```")
            case name if name in self._team.agents:
                self._slash(self._team.agents[name], rest)
            case _:
                self._slash(agent, text)

    def _become(self, name: str) -> None:
        if name not in self._people:
            raise CounselError(f"Write `/as owner` or `/as {COLLEAGUE}`.")
        self._person = name
        self._screen.note(wording.AS_OWNER if name == "owner" else wording.AS_COLLEAGUE.format(name=name))

    def _slash(self, agent: Agent, text: str) -> None:
        self._feed.place = chat_id = self._chat_id if agent is self._agent else self._agent.channel
        answer = self._client.command(chat_id, agent, text, self._by)
        until(lambda: answer.messages, f"{agent.name} to answer")

    def _kill(self, agent: Agent) -> None:
        pid, prefix = agent.pid, f"{_IN_THREAD} " * self._is_on_slack
        with self._screen.busy(lambda: f"Starting {agent.name} again"):
            agent.kill()
            start(agent)
        self._screen.note(
            f"Killed {agent.name} (process {pid}) and started it again, as systemd would. "
            f"Its history, messages and buttons have survived. Ask: `{prefix}what did I say?`"
        )


def _status(agent: Agent) -> Json:
    if not agent.is_running:
        raise CounselError(f"{agent.name} has stopped. Its log ends:\n{log_tail(agent)}")
    return agent.status()
