"""The model of `make chaos`. It is as forgetful as one can be, and rewords every second answer."""

import json
import re
from collections import Counter

from counsel.testing import Request, Step, say, use

# What a message asks for, by its first word. Each ends with "answer N", for that number alone.
KINDS = ("message", "command", "monitor", "subagent", "approval", "task", "effect")
_WORDINGS = ("answer {}", "here is answer {}", "answer {} at last")
_ASKED = re.compile(rf"({'|'.join(KINDS)}) (\d+)")
_REPORTED = re.compile(r"<task-notification>.*?(?:finished|event)-(\d+)", re.DOTALL)
SECRET = re.compile(r"secret-of-([A-Z0-9]+)")  # each message of a private chat has one, with that chat's id
LEDGER = "effects.txt"  # in each shell's working folder
ANSWER = re.compile(r"\banswer (\d+)\b")


class ForgetfulModel:
    def __init__(self) -> None:
        self._times: Counter[str] = Counter()
        self.leaked: list[str] = []

    def __call__(self, request: Request) -> Step:
        is_subagents = "<channel source" not in request.text
        secrets = set(SECRET.findall(json.dumps(request.body))) - {is_subagents or request.chat_id}
        self.leaked += [f"a request had the secret of {chat_id}" for chat_id in secrets]
        if is_subagents:
            return say("A subagent's findings.")
        steps = [step for envelope in request.envelopes for step in self._for_message(envelope, request)]
        # As plain text, so that it is Counsel that chooses the chat.
        reported = dict.fromkeys(_REPORTED.findall(request.new_text))
        if reported:
            steps.insert(0, say("\n".join(f"report {number}" for number in reported)))
        return sum(steps, Step()) if steps else say("NO_REPLY")

    def _for_message(self, envelope: dict[str, str], request: Request) -> list[Step]:
        if envelope.get("task_state") == "held":
            return []
        if envelope.get("task_state"):
            return [self._answer(envelope["chat_id"], _ASKED.search(envelope["task"])[2])]
        if not (asked := _ASKED.search(envelope["text"])) or envelope.get("approval"):
            return []
        if envelope.get("is_bot"):
            return [use("reply", chat_id=envelope["chat_id"], text="It is done.")] * (asked[1] == "task")
        kind, number = asked.groups()
        if kind == "task":
            return [
                use("delegate", to="beta" if request.agent == "alpha" else "alpha", task=f"task {number}")
            ]
        work = {
            "command": use(
                "Bash", command="sleep 0.3", description=f"finished-{number}", run_in_background=True
            ),
            "monitor": use(
                "Monitor", command=f"sleep 0.3; echo event-{number}", description="log", timeout_ms=9000
            ),
            "subagent": use(
                "Agent", description=f"finished-{number}", prompt="Look.", run_in_background=True
            ),
            "effect": use("Bash", command=f"echo {number} >> {LEDGER}"),
            "approval": use("Bash", command=f"touch approved-{number}"),
        }
        return [self._answer(envelope["chat_id"], number), *([work[kind]] if kind in work else [])]

    def _answer(self, chat_id: str, number: str) -> Step:
        wording = _WORDINGS[self._times[number] % len(_WORDINGS)]
        self._times[number] += int(number) % 2
        return use("reply", chat_id=chat_id, text=wording.format(number))
