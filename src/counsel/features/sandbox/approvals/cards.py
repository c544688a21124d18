"""What a request looks like in a chat. The caller masks secrets first, since cutting could split one."""

import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from counsel.control.records import ApprovalDetails
from counsel.core import markup
from counsel.core.askers import Asker, Powers
from counsel.core.components import Button, Menu, Row, rows
from counsel.core.envelope import shorten
from counsel.core.quoting import fenced, visible
from counsel.core.splitting import fit, units
from counsel.core.types import Json, Upload
from counsel.features.sandbox.approvals.rules import narrow_rule
from counsel.features.sandbox.approvals.store import Request
from counsel.runtime.sharing import KEEP, SHARE

ASK_WHY, REASON = "why", "reason"  # the button that opens the form, and the form
_BODY_UNITS = 1200  # the rest of the message is for pings, the rule and the outcome


@dataclass(frozen=True)
class Card:
    text: str
    components: tuple[Row, ...]
    files: tuple[Upload, ...] = ()


def cards(request: Request) -> list[Card]:
    """One for each part."""
    if request.awaits_consent:
        return [_consent(request)]
    if request.is_question:
        return [_question(asked, request.key(part)) for part, asked in enumerate(request.questions)]
    return [_plan(request) if request.is_plan else _call(request)]


def summary(request: Request) -> str:
    if request.is_question:
        return one_line(request.questions[0]["question"])
    return "a plan" if request.is_plan else one_line(narrow_rule(request.tool, request.input))


def in_full(request: Request) -> ApprovalDetails:
    """All of a request, for a screen that has room for it."""
    if request.is_question:
        questions = [request.questions[part] | {"part": part} for part in request.open_parts]
        return {"kind": "question", "questions": questions}
    if request.is_plan:
        return {"kind": "plan", "language": "md", "body": visible(str(request.input.get("plan", "")))}
    language, body = _details(request)
    rule = visible(narrow_rule(request.tool, request.input))
    return {"kind": "call", "tool": request.tool, "language": language, "body": visible(body), "rule": rule}


def one_line(text: str, length: int = 100) -> str:
    """Fit to stand between backticks."""
    return shorten(" ".join(visible(text).replace("`", "ˋ").split()), length)


def _consent(request: Request) -> Card:
    """It shows the card that the approver would get."""
    [card], key = cards(replace(request, consent_of=None)), request.key(0)
    text = f"No approver can see this chat. May I show this request to an owner, in their DM?\n\n{card.text}"
    return Card(text, rows(Button(SHARE, f"{key}:yes", "primary"), Button(KEEP, f"{key}:no")), card.files)


def _call(request: Request) -> Card:
    language, whole = _details(request)
    whole = visible(whole)
    files = _attached(f"request.{language}", whole, fenced(whole))
    lines = [
        f"May I use `{one_line(request.tool, 70)}`?",
        f"```{language}\n{fit(fenced(whole), _BODY_UNITS)}\n```",
        *(["**This is only the start. Read the attached file before you answer.**"] if files else []),
        _asked_by(request.asker),
        f"-# Always allows `{summary(request)}` from now on{_whom_a_rule_covers(request.asker)}.",
    ]
    key = request.key(0)
    buttons = rows(
        Button("Allow once", f"{key}:allow", "success"),
        Button("Always", f"{key}:always"),
        Button("Deny", f"{key}:deny", "danger"),
        Button("Deny with a reason", f"{key}:{ASK_WHY}"),
    )
    return Card("\n".join(lines), buttons, files)


def _asked_by(asker: Asker) -> str:
    who = f"`{one_line(asker.name, 40)}`" + (f" ({markup.person(asker.id)})" if asker.is_person else "")
    limited = ", who has `powers: report`" if asker.powers is Powers.REPORT else ""
    return f"Asked for by {who}{limited}" + (f": {asker.link}" if asker.link else ".")


def _whom_a_rule_covers(asker: Asker) -> str:
    return ", for everybody" if asker.powers is Powers.REPORT else ""


def _details(request: Request) -> tuple[str, str]:
    """The language and the text. Every argument is in it."""
    tool, arguments, rest = request.tool, request.input, dict(request.input)
    if tool == "Bash" and "command" in rest:
        language, lines = "sh", [str(rest.pop("command"))]
    elif tool == "Edit" and {"file_path", "old_string", "new_string"} <= rest.keys():
        language, lines = "diff", [*_diff(*map(rest.pop, ("file_path", "old_string", "new_string")))]
    elif request.overwrites:
        del rest["file_path"], rest["content"]
        language, lines = "diff", [request.overwrites]
    elif tool == "Write" and {"file_path", "content"} <= rest.keys():
        added = (f"+{line}" for line in str(rest.pop("content")).removesuffix("\n").split("\n"))
        heading = f"+++ {rest.pop('file_path')} (the whole file, in place of any that is there)"
        language, lines = "diff", [heading, *added]
    else:
        return "json", json.dumps(arguments, indent=1, ensure_ascii=False)
    notes = (f"# {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rest.items() if value)
    return language, "\n".join([*lines, *notes])


def _diff(path: object, old: object, new: object) -> Iterator[str]:
    before, after = str(old).split("\n"), str(new).split("\n")
    return difflib.unified_diff(before, after, str(path), str(path), n=len(before), lineterm="")


def _plan(request: Request) -> Card:
    plan, key = str(request.input.get("plan") or "(It is empty.)"), request.key(0)
    files = _attached("plan.md", plan, plan)
    more = "…\n**The whole plan is attached.**" if files else ""
    text = (
        f"May I go ahead with this plan?\n{fit(plan, _BODY_UNITS)}{more}\n{_asked_by(request.asker)}\n"
        "-# Or reply with what to change."
    )
    buttons = rows(Button("Approve", f"{key}:allow", "success"), Button("Reject", f"{key}:deny", "danger"))
    return Card(text, buttons, files)


def _question(asked: Json, key: str) -> Card:
    labels = [str(option["label"]).strip() or "(blank)" for option in asked["options"]]
    lines = [f"**{asked['question']}**"]
    for number, (label, option) in enumerate(zip(labels, asked["options"], strict=True), 1):
        lines.append(f"{number}. **{label}** {option.get('description', '')}".rstrip())
        lines += [f"```\n{option['preview']}\n```"] if option.get("preview") else []
    if asked.get("multiSelect"):
        components = rows(Menu(f"{key}:menu", tuple(labels)))
    else:
        components = rows(*(Button(label, f"{key}:{index}", "primary") for index, label in enumerate(labels)))
    whole = "\n".join(lines)
    text = f"{fit(whole, _BODY_UNITS)}\n-# Or reply with your own answer."
    return Card(text, components, _attached("question.md", whole, whole))


def _attached(name: str, whole: str, shown: str) -> tuple[Upload, ...]:
    return (Upload(name, whole.encode(errors="replace")),) if units(shown) > _BODY_UNITS else ()
