"""The demo's model. It chooses tool calls by keywords, and words its answers from their real results.

It keeps no state, so a turn that is stopped or killed leaves nothing behind.
"""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from counsel.claude.spec import MCP_PREFIX
from counsel.core.envelope import shorten
from counsel.core.types import Json
from counsel.testing import Request, Step, say, use

LEAD, ENGINEER = "lead", "engineer"
GOAL_FILE = "GOAL.md"

_ABILITIES = """\
• `remember that …`, and then ask either of us about it
• `have the engineer …`, for a hand-off
• `run uname -a`, which needs your approval
• `set a goal to …`, which goes on until a check passes
• `remind me in 10 seconds to stretch`"""
_GREETINGS = {
    LEAD: "Hello! I'm the lead: I plan the work and hand it out. Try:",
    ENGINEER: "Hello! I'm the engineer: I do the hands-on work. Try:",
}
_FILLER = re.compile(
    r"\b(a|about|an|and|any(thing)?|are|at|be|can|could|did|do|does|for|how|i|in|is|it|know|me|my|of|on|our|"
    r"please|recall|remember|s|should|tell|that|the|there|this|to|was|we|what|when|where|which|who|why|will|"
    r"with|would|you|your)\b|[?.!,'’]",
    re.IGNORECASE,
)
_POLITE = r"(?:(?:please|can you|could you|would you),? )*"
_WORK = "build|check|create|debug|deploy|fix|implement|install|make|refactor|set up|ship|test|update|write"


def answer(request: Request) -> Step:
    steps = [_after(request, *call) for call in _finished_calls(request)]
    steps += [_on_message(request, message) for message in request.envelopes]
    step = sum(filter(None, steps), Step())
    return step if step.blocks else say("Done.")


def _on_message(request: Request, message: dict[str, str]) -> Step | None:
    text = message["text"].strip()
    if message["source"] == "task":  # it has said its result, and is asked whether that is all
        return use("finish_task", result="")
    if message["source"] == "goal":
        return use("Write", file_path=GOAL_FILE, content=f"{text}\n")
    if state := message.get("task_state"):
        return _reply(request, _report(state, text))
    if message.get("approval") == "allowed":
        tool, _, arguments = text.splitlines()[-1].partition(" ")
        if GOAL_FILE in arguments and (goals := _calls_of(request, "goal_set")):  # its check was approved
            return use("goal_set", **goals[-1])
        return use(tool, **json.loads(arguments))
    if "approval" in message:
        if _is_in_task(request):
            return use("decline_task", reason="The owner denied my command, so I did not run it.")
        return _reply(request, "Understood. I did not run it.")
    if text.startswith("📋"):
        return _work_on(request, text.partition("\n")[2])
    if "schedule" in message:
        return _reply(request, f"⏰ {text.splitlines()[-1]}")
    if "is_bot" in message:  # two scripts would answer each other for ever
        return None
    return _on_words(request, re.sub(rf"^(@({LEAD}|{ENGINEER})\b[,:]?\s*)+", "", text))


def _on_words(request: Request, text: str) -> Step:
    def said(pattern: str) -> re.Match[str] | None:
        return re.fullmatch(_POLITE + pattern, text, re.IGNORECASE | re.DOTALL)

    if found := said(r"note(?: that)?[:,]? ([^?]+)"):
        return use("remember", text=found[1], scope="note")
    if found := said(r"set a goal(?: to)?[:,]? (.+)"):
        return use("goal_set", key="demo", prompt=found[1].capitalize(), check=f"test -s {GOAL_FILE}")
    if found := said(r"remember(?: that)?[:,]? ([^?]+)") or said(r"(my \w+ is [^?]+)"):
        return use("remember", text=found[1], scope="shared")
    if found := said(r"remind me in (\d+ ?[a-z]+) (?:to |about |of |that )?(.+)"):
        return use("schedule_create", after=found[1], prompt=f"You asked me to remind you: {found[2]}")
    if found := said(r"run:? (.+)"):
        return use("Bash", command=found[1].strip("`"))
    handed = said(rf"(?:have|ask|tell|get|let|delegate to) (?:the )?@?{ENGINEER}[:,]? (?:to )?(.+)")
    if found := handed or said(rf"((?:{_WORK}) .+)"):
        if request.agent == ENGINEER:
            return _work_on(request, found[1])
        notice = _reply(request, "That's one for the engineer. I'll open a thread, and report back here.")
        return notice + use("delegate", to=ENGINEER, task=found[1][0].upper() + found[1][1:])
    if said(r"(thanks|thank you|thx|great|nice|cool|ok|okay)\b.{0,20}"):
        return _reply(request, "Any time.")
    if said(r"(bye|goodbye|exit|quit)\W*"):
        return _reply(request, "Goodbye! `/quit` ends the demo.")
    if said(r"what (did|have|was) (i|my) .*(say|said|ask|write|message).*"):
        return _reply(request, _history(request))
    if not text or said(r"((hello|hi|hey|good \w+)\b.{0,30}|help\W*|(who|how|what) (are|can) you\b.*)"):
        return _reply(request, f"{_GREETINGS[request.agent]}\n{_ABILITIES}")
    is_question = "?" in text or said(r"(what|when|where|who|which|recall|do you)\b.*")
    if is_question and (keywords := _FILLER.sub(" ", text).split()):
        return use("recall", query=" ".join(keywords))
    return _reply(
        request, f"I got “{_code(text)}”, but a script cannot think about it. I can do these:\n{_ABILITIES}"
    )


def _work_on(request: Request, task: str) -> Step:
    if found := re.fullmatch(r"run:? (.+)", task, re.IGNORECASE | re.DOTALL):
        return use("Bash", command=found[1].strip("`"))
    if re.search(r"\bdisk\b", task, re.IGNORECASE):
        return use("Bash", command="df -h --output=size,used,avail,pcent .")
    excuse = _reply(request, "That takes a real model. What a script can do is put it on my to-do list.")
    return excuse + use("Bash", command=f"echo {shlex.quote(f'- {task}')} >> TODO.md && cat TODO.md")


def _after(request: Request, tool: str, arguments: Json, result: str, has_failed: bool) -> Step | None:
    if tool in ("reply", "decline_task", "finish_task") or (tool == "delegate" and not has_failed):
        return None
    if tool == "Write" and not has_failed:
        return say(f"I wrote {GOAL_FILE}.")
    if "The request stays open" in result:
        text = "That needs your approval. I'll go on when you answer, however late."
    elif tool == "Bash":
        text = f"{'It failed:' if has_failed else 'It ran:'}\n{_block(result)}"
    elif has_failed:
        text = f"That did not work:\n{_block(result)}"
    elif tool == "goal_set":
        text = "The goal is set. I will work on it until its check passes."
    elif tool == "remember" and arguments["scope"] == "note":
        text = f"Noted: {_code(arguments['text'])}"
    elif tool == "remember":
        text = f"Saved to the team's shared memory: {_code(arguments['text'])}"
    elif tool == "recall":
        text = _findings(arguments["query"], result)
    else:
        text = f"I'll remind you in {arguments['after']}."
    return _reply(request, text)


def _findings(query: str, result: str) -> str:
    if not (hits := re.findall(r"^- \[\S+ (\S+) \S+\] \(\S+\) (.*)", result, re.MULTILINE)):
        return (
            f"Our memory has nothing on “{_code(query)}”, and a script knows no more than that. "
            "Teach me with “`remember that …`”, or ask the real model with `--live`."
        )
    return "\n".join(f"From our memory: {_code(text)} (saved by {author})" for author, text in hits[:3])


def _report(state: str, said: str) -> str:
    if state != "done":
        return f"The engineer's task came back as {state}. It said: “{said.splitlines()[-1]}”"
    output = re.search(r"It (ran|failed):\n(```.*```)", said, re.DOTALL)
    if output and output[1] == "ran":
        return f"The engineer is done, and reports:\n{output[2]}"
    return "The engineer tried, but it did not work out. The thread has the details."


def _history(request: Request) -> str:
    earlier = [
        item["text"]
        for item in _all_messages(request)
        if "message_id" in item and "user" in item and "is_bot" not in item
    ]
    lines = [f"• {_code(text)}" for text in earlier[:-1][-5:]]
    return "\n".join(["My session has these from you:", *lines]) if lines else "That was your first message."


def _all_messages(request: Request) -> list[dict[str, str]]:
    whole = {"messages": [{"role": "user", "content": request.text}]}
    return replace(request, body=whole).envelopes


def _calls(request: Request) -> dict[str, Json]:
    contents = (message["content"] for message in request.body["messages"])
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    return {block["id"]: block for block in blocks if block["type"] == "tool_use"}


def _calls_of(request: Request, tool: str) -> list[Json]:
    return [call["input"] for call in _calls(request).values() if call["name"] == MCP_PREFIX + tool]


def _finished_calls(request: Request) -> Iterator[tuple[str, Json, str, bool]]:
    calls = _calls(request)
    results = (block for block in request.new_blocks if block["type"] == "tool_result")
    for block, text in zip(results, request.results, strict=True):
        call, own_text = calls[block["tool_use_id"]], text.partition("<system-reminder>")[0].strip("\n")
        yield call["name"].removeprefix(MCP_PREFIX), call["input"], own_text, bool(block.get("is_error"))


def _is_in_task(request: Request) -> bool:
    return "This thread is a task" in request.new_text


def _reply(request: Request, text: str) -> Step:
    return use("reply", chat_id=request.chat_id, text=text)


def _code(text: str) -> str:
    return "`" + shorten(" ".join(text.replace("`", "'").split()), 200) + "`"


def _block(text: str) -> str:
    return "```\n" + shorten(text.replace("```", "'''"), 1500) + "\n```"
