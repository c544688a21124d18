"""Writes in many chats at once through faults, and counts what is lost, doubled, misplaced or leaked."""

import argparse
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

from benchmarks import faults, power_cut
from benchmarks.chaos_model import ANSWER, KINDS, LEDGER, SECRET, ForgetfulModel
from counsel.core.limits import MESSAGES_PER_MINUTE
from counsel.testing import Agent, Team, until

_FAULTS = [*faults.ALL, power_cut.power_cut]
_KILLS = (faults.kill_launcher, faults.kill_claude, power_cut.power_cut)
_NO_CAPS = {"max_bot_turns": 10**6, "budget": {"daily_usd": "off", "turn_usd": "off"}}
_SHARE_OF_WORK = 0.2  # of messages that ask for more than an answer
_SHARE_OF_NEW_THREADS = 0.15  # of the messages for a channel on Slack
_NUMBERED = re.compile(r"\b(?:answer |report |approved-)(\d+)\b")
_LONGEST_GAP = 0.1  # between two messages
_GIVE_UP_AFTER = 120.0  # without a new reply
_LONGEST_BACKLOG = 900.0  # seconds of work that is left once all are answered
_ROUND = 1000  # messages; each round has new sessions, since the scripted model never fills its context
_LOGINS_A_DAY = 1000
_STANDING_CHATS = 4  # of each agent: its home channel, a common one and two DMs; threads come and go


@dataclass(frozen=True)
class Report:
    sent: int
    lost: list[str]
    doubled: list[str]  # an identical post, or a repeated effect
    reworded: int  # answered twice, in other words
    effects: tuple[int, int]  # those that happened, and those that were asked for
    misplaced: list[str]  # posted in another chat than the one that asked
    leaked: list[str]  # a private chat's text, in another chat's model request or post
    reports: int  # of background work, which a kill may rightly cut off
    strikes: Counter[str]

    def __str__(self) -> str:
        return (
            f"{self.sent} messages, {self.strikes.total()} faults, {len(self.lost)} lost, "
            f"{len(self.doubled)} doubled, {len(self.misplaced)} misplaced, {len(self.leaked)} leaked, "
            f"{self.reworded} reworded, {self.effects[0]} of {self.effects[1]} effects, "
            f"{self.reports} background reports"
        )


def without_catch_up() -> None:
    from counsel.chat.discord.catch_up import CatchUp
    from counsel.chat.slack import catch_up as slack

    async def nothing(_: object) -> None:
        pass

    async def nothing_found(*_: object) -> dict:
        return {}

    CatchUp.run, slack.CatchUp._read = nothing, nothing_found


def without_nonce() -> None:
    from counsel.chat.discord.rest import Rest
    from counsel.chat.slack.sending import Sender

    async def never_found(*_: object, **__: object) -> list[str]:
        return []

    Sender.find = never_found
    options = Rest._options

    def stripped(rest, body, uploads):
        if isinstance(body, dict):
            body.pop("nonce", None)
        return options(rest, body, uploads)

    Rest._options = stripped


def without_sync() -> None:
    from counsel.store.database import Database

    Database._sync_log = lambda _: None


SABOTAGE = {"catch-up": without_catch_up, "nonce": without_nonce, "sync": without_sync}


class Run:
    def __init__(self, team: Team, seed: int, patience: float, platform: str) -> None:
        self._is_slack = platform == "slack"
        self._latest_threads: dict[tuple[Agent, str], str] = {}
        self._team, self._dice, self._patience = team, random.Random(seed), patience
        self._expected: dict[Agent, list[tuple[str, str]]] = {}
        self._sent_at_last_kill: dict[Agent, int] = {}
        self._round_began = "0"  # a message id; only later cards are answered
        self._answers: dict[Agent, Counter[tuple[str, str]]] = defaultdict(Counter)  # by chat and number
        self._effects_asked = 0
        self._overdue: set[tuple[str, str]] = set()  # no longer waited for, and lost unless they still come
        self._from_ann: dict[Agent, deque[float]] = defaultdict(lambda: deque(maxlen=MESSAGES_PER_MINUTE - 5))
        self._last_read: dict[Agent, str] = {}
        self._chats: dict[Agent, list[str]] = {}
        self._commons = team.chat.add_channel("commons")
        self._ann = team.chat.add_person("ann")
        self._writers: dict[str, str] = {}  # of the private chats
        for name in ("alpha", "beta"):
            asking = {
                "permissions": {"ask": ["Bash(touch *)"]},
                "approval_wait": "1s",
                "approvers": [self._ann],
            }
            agent = team.add(name, allow={"users": [self._ann]}, **asking, **_NO_CAPS)
            agent.model.keep, agent.model.default = 1, ForgetfulModel()
            self._expected[agent] = []
            dms = {team.chat.dm(name, person): person for person in (team.chat.owner, self._ann)}
            self._writers |= dms
            self._chats[agent] = [agent.channel, self._commons, *dms]
        team.start()

    def go(self, messages: int, fault_count: int) -> Report:
        agents = list(self._expected)
        possible = _FAULTS + faults.ONLY_ON_SLACK * self._is_slack
        kinds = [possible[index % len(possible)] for index in range(fault_count)]
        plan = dict(zip(self._dice.sample(range(messages), fault_count), kinds, strict=True))
        asked: dict[Agent, list[tuple[str, str]]] = {agent: [] for agent in agents}
        for first in range(0, messages, _ROUND):
            if first:
                print(f"  so far: {self._report(asked, plan)}", file=sys.stderr, flush=True)
                self._begin_new_sessions()
            self._play(range(first, min(messages, first + _ROUND)), plan)
            self._settle()
            for agent in agents:
                asked[agent] += self._expected[agent]
        return self._report(asked, plan)

    def _report(self, asked: dict[Agent, list[tuple[str, str]]], plan: dict[int, faults.Strike]) -> Report:
        agents = list(asked)
        counts = {
            text: found[chat, text] for a in agents for found in [self._replies(a)] for chat, text in asked[a]
        }
        asked_in = {number: chat for agent in agents for chat, number in asked[agent]}
        posts = [post for agent in agents for post in agent.posts()]
        answers = Counter(post.text for post in posts if ANSWER.search(post.text))
        wordings = Counter(number for text in answers for number in ANSWER.findall(text))
        ledgers = (file for agent in agents for file in agent.dirs.root.glob(f"**/workspace/{LEDGER}"))
        effects = Counter(f"effect {line}" for file in ledgers for line in file.read_text().split())
        return Report(
            len(counts),
            lost=[text for text, count in counts.items() if count == 0],
            doubled=[what for what, count in (answers + effects).items() if count > 1],
            reworded=sum(count > 1 for count in wordings.values()),
            effects=(len(effects), self._effects_asked),
            misplaced=[
                p.text for p in posts if any(asked_in[n] != p.chat_id for n in _NUMBERED.findall(p.text))
            ],
            leaked=[
                *(leak for agent in agents for leak in agent.model.default.leaked),
                *(post.text for post in posts if set(SECRET.findall(post.text)) - {post.chat_id}),
            ],
            reports=sum(post.text.count("report ") for post in posts),
            strikes=Counter(strike.__name__ for number, strike in plan.items() if number < len(counts)),
        )

    def _play(self, numbers: range, plan: dict[int, faults.Strike]) -> None:
        dice, agents = self._dice, list(self._expected)
        back_at: dict[Agent, int] = {}
        for number in numbers:
            agent = dice.choice(agents)
            self._send(agent, number)
            if number % 10 == 0:
                self._answer_a_card(agent)
            time.sleep(dice.uniform(0, _LONGEST_GAP))
            for due in [other for other, moment in back_at.items() if moment <= number or number in plan]:
                del back_at[due.start()]
            if strike := plan.get(number):
                self._strike(agent, strike)
                downtime = dice.randint(2, 8)
                if not agent.is_running:
                    back_at[agent] = number + downtime
        self._team.start()

    def _settle(self) -> None:
        for agent, expected in self._expected.items():
            self._await_replies(agent, expected)

        def is_all_done() -> bool:
            statuses = [agent.status() for agent in self._expected]
            return not any(status["doing"] or status["queue"] for status in statuses)

        until(is_all_done, "the end of all reports and tasks", timeout=_LONGEST_BACKLOG)
        for agent in self._expected:
            agent.wait_idle()

    def _begin_new_sessions(self) -> None:
        place = self._team.chat
        self._round_began = place.messages()[-1].id
        self._sent_at_last_kill.clear()
        for agent in self._expected:
            self._expected[agent] = []
            # A round stands for a day. Otherwise the restarts add up to a crash loop, which Counsel slows.
            agent.bot.identifies_left = _LOGINS_A_DAY
            until(lambda agent=agent: agent.status()["discord"]["connected"], "the gateway")
            for chat in self._chats[agent][:_STANDING_CHATS]:
                place.command(chat, agent.name, "new", by=self._writers.get(chat)).acknowledged()

    def _send(self, agent: Agent, number: int) -> None:
        place, chats = self._team.chat, self._chats[agent]
        if self._dice.random() < 0.02:
            chats.append(place.add_thread(agent.channel, f"thread {number}"))
        chat = self._dice.choice([*chats[:_STANDING_CHATS], self._dice.choice(chats)])
        kind = self._dice.choice(KINDS[1:]) if self._dice.random() < _SHARE_OF_WORK else KINDS[0]
        if chat in self._writers and kind == "task":  # it would wait for a tap, which a kill may lose
            kind = KINDS[0]
        if self._writers.get(chat) == self._ann:
            self._keep_to_the_limit(self._from_ann[agent])
        self._effects_asked += kind == "effect"
        ending = f"secret-of-{chat}" if chat in self._writers else agent.mention * (chat == self._commons)
        text, is_channel = f"{kind} {number} {ending}", chat in (agent.channel, self._commons)
        if self._is_slack and is_channel:
            chat = self._say_in_a_thread(agent, chat, text)
        else:
            place.say(chat, text, by=self._writers.get(chat))
        self._expected[agent].append((chat, str(number)))

    def _keep_to_the_limit(self, sent: deque[float]) -> None:
        """Ann is no owner, so more messages a minute would rightly be refused."""
        if len(sent) == sent.maxlen:
            time.sleep(max(0.0, sent[0] + 61 - time.monotonic()))
        sent.append(time.monotonic())

    def _say_in_a_thread(self, agent: Agent, channel: str, text: str) -> str:
        """Begin a thread or go on in the latest, and return the thread, which is where the answer belongs."""
        thread = self._latest_threads.get((agent, channel))
        if thread and self._dice.random() >= _SHARE_OF_NEW_THREADS:
            self._team.chat.say(thread, text)
        else:
            thread = self._latest_threads[agent, channel] = self._team.chat.say(channel, text).id
        return thread

    def _answer_a_card(self, agent: Agent) -> None:
        """A click that comes while the agent is down is lost, as on the real platforms."""
        posts = self._team.chat.messages(by=agent.id, after=self._round_began)
        if cards := [post for post in posts if "Deny" in post.buttons]:
            choice = self._dice.choice(["Allow once", "Deny"])
            self._team.chat.click(cards[0], choice, by=self._writers.get(cards[0].chat_id))

    def _strike(self, agent: Agent, strike: faults.Strike) -> None:
        if strike in _KILLS:
            # A third kill would rightly set a message aside, so none is made to live through more than two.
            self._await_replies(agent, self._expected[agent][: self._sent_at_last_kill.get(agent, 0)])
            self._sent_at_last_kill[agent] = len(self._expected[agent])
        strike(agent, self._dice)

    def _replies(self, agent: Agent) -> Counter[tuple[str, str]]:
        """Each post is read once, or polling would slow a long run down."""
        for post in self._team.chat.messages(by=agent.id, after=self._last_read.get(agent, "0")):
            self._answers[agent].update((post.chat_id, number) for number in ANSWER.findall(post.text))
            self._last_read[agent] = post.id
        return self._answers[agent]

    def _await_replies(self, agent: Agent, expected: list[tuple[str, str]]) -> None:
        """Until they are all there, or none has come for a long time."""

        def missing() -> set[tuple[str, str]]:
            return set(expected) - self._replies(agent).keys() - self._overdue

        try:
            while left := missing():
                until(lambda left=left: missing() != left, timeout=self._patience)
        except TimeoutError:
            print(f"  overdue at {agent.name}: {sorted(missing())[:5]}", file=sys.stderr, flush=True)
            self._overdue |= missing()


def run(home: Path, seed: int, messages: int, fault_count: int, without: str | None, platform: str) -> Report:
    with Team(home, platform=platform) as team:
        team.prepare = SABOTAGE.get(without)
        power_cut.prepare(team)
        team.chat.front.rate_window = 0.5
        return Run(team, seed, 10.0 if without else _GIVE_UP_AFTER, platform).go(messages, fault_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--platform", choices=["discord", "slack"], default="discord")
    parser.add_argument("--without", choices=SABOTAGE, help="take a defence out, to see the run fail")
    options, is_clean = parser.parse_args(), True
    for seed in options.seeds:
        home, began = Path(tempfile.mkdtemp(prefix="counsel-chaos-")), time.monotonic()
        report = run(home, seed, options.messages, options.faults, options.without, options.platform)
        print(f"seed {seed}: {report}, in {time.monotonic() - began:.0f} s", flush=True)
        if report.lost or report.doubled or report.misplaced or report.leaked:
            is_clean = False
            print(f"  lost: {report.lost[:5]}\n  doubled: {report.doubled[:5]}")
            print(f"  misplaced: {report.misplaced[:5]}\n  leaked: {report.leaked[:5]}")
            print(f"  logs and databases: {home}")
        else:
            shutil.rmtree(home)
    sys.exit(0 if is_clean else 1)


if __name__ == "__main__":
    main()
