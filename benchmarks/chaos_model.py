"""The model of `make chaos`. It is as forgetful as one can be, and words an answer differently each time."""

import json
import re
from collections import Counter

from counsel.testing import Request, Step, say, use

# What a message asks for, by its first word. Each ends with "answer N", for that number alone.
KINDS = ("message", "command", "monitor", "subagent", "approval", "task")
_WORDINGS = ("answer {}", "here is answer {}", "answer {} at last")
_ASKED = re.compile(rf"({'|'.join(KINDS)}) (\d+)")
_REPORTED = re.compile(r"<task-notification>.*?(?:finished|event)-(\d+)", re.DOTALL)
SECRET = re.compile(r"secret-of-(\d+)")  # each message of a private chat has one, with that chat's id
ANSWER = re.compile(r"\banswer (\d+)\b")


def _delegations_to_repeat(request: Request) -> list[Step]:
    """Opening a thread is not queued as a post is, so `delegate` fails while Discord does."""
    failed = {
        block["tool_use_id"]
        for block in request.new_blocks
        if block.get("is_error") and "Discord" in str(block["content"])
    }
    own = (message["content"] for message in request.body["messages"] if message["role"] == "assistant")
    calls = [block for content in own for block in content if block.get("id") in failed] if failed else []
    return [use("delegate", **call["input"]) for call in calls if call["name"].endswith("delegate")]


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
        steps += _delegations_to_repeat(request)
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
        if "📋" in envelope["text"]:
            return [use("reply", chat_id=envelope["chat_id"], text="The task is done.")]
        if (
            not (asked := _ASKED.search(envelope["text"]))
            or envelope.get("approval")
            or envelope.get("is_bot")
        ):
            return []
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
            "approval": use("Bash", command=f"touch approved-{number}"),
        }
        return [self._answer(envelope["chat_id"], number), *([work[kind]] if kind in work else [])]

    def _answer(self, chat_id: str, number: str) -> Step:
        wording = _WORDINGS[self._times[number] % len(_WORDINGS)]
        self._times[number] += 1
        return use("reply", chat_id=chat_id, text=wording.format(number))
