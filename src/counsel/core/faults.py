"""What went wrong with Claude, what to tell people, and when to try again."""

import re
from dataclasses import dataclass
from enum import StrEnum

from counsel.core import markup
from counsel.core.limits import CRASHES_PER_MESSAGE


class Kind(StrEnum):
    BAD_KEY = "bad_key"
    LOW_CREDIT = "low_credit"
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    UNREACHABLE = "unreachable"
    BAD_MODEL = "bad_model"
    HUNG = "hung"
    NO_START = "no_start"
    CRASH = "crash"
    KILLED = "killed"
    TOO_LONG = "too_long"
    REJECTED = "rejected"  # for a reason that may lie in the account or in the message
    MALFORMED = "malformed"  # for what a message holds
    ACCOUNT = "account"
    DECLINED = "declined"
    STUCK = "stuck"


# The message itself may be the cause of these faults.
_MAY_BE_THE_MESSAGE = frozenset(
    {Kind.CRASH, Kind.KILLED, Kind.STUCK, Kind.TOO_LONG, Kind.REJECTED, Kind.MALFORMED}
)
ABOUT_THE_REQUEST = frozenset({Kind.REJECTED, Kind.MALFORMED})
# A history that the API will not take fails every later turn too.
SPOILS_THE_SESSION = ABOUT_THE_REQUEST | {Kind.TOO_LONG}
# Claude's process can still be used after these faults.
OF_THE_PROVIDER = frozenset(
    {Kind.BAD_KEY, Kind.LOW_CREDIT, Kind.RATE_LIMIT, Kind.OVERLOADED, Kind.UNREACHABLE, Kind.ACCOUNT}
)
_NAMES_THE_ACCOUNT = re.compile(
    r"workspace|organi[sz]ation|account|extra usage|billing|credential|subscription|api key", re.IGNORECASE
)
_NAMES_A_MESSAGE = re.compile(
    r"messages\.\d|\b(?:image|pdf|document)\b|tool[_ ]use|content block", re.IGNORECASE
)
LONGEST_WAIT = 300.0
_ADVICE = {
    Kind.BAD_KEY: "Anthropic refused my key. On the server, run `counselctl set-key` or "
    "`counselctl login {name}`.",
    Kind.LOW_CREDIT: "The Anthropic account is out of credit. Top it up in the Claude Console.",
    Kind.RATE_LIMIT: "I have hit Anthropic's rate or usage limit. If it is a monthly spend limit, "
    "raise it in the Claude Console.",
    Kind.OVERLOADED: "Anthropic's API is overloaded or failing. See <https://status.claude.com>.",
    Kind.UNREACHABLE: "I cannot reach Anthropic's API. Check the server's network with `counselctl doctor`.",
    Kind.BAD_MODEL: "Anthropic does not know my model. Choose another with `/{name} model`, or correct "
    "`model` with `counselctl edit {name}`.",
    Kind.HUNG: "The model has stopped responding. `/{name} stop` ends the turn.",
    Kind.NO_START: "Claude Code does not start. See `journalctl -u counsel@{name}`.",
    Kind.CRASH: "Claude Code crashed. If it goes on, see `journalctl -u counsel@{name}`.",
    Kind.KILLED: "Claude Code was killed, most likely for lack of memory. If it goes on, give the server "
    "or `counsel.slice` more.",
    Kind.TOO_LONG: "The conversation is too long for the model, and compacting it failed. If it happens "
    "again I will start a fresh one.",
    Kind.REJECTED: "The API rejected my request, and said: `{said}`.",
    Kind.MALFORMED: "The API rejected my request, and said: `{said}`.",
    Kind.ACCOUNT: "The API will not serve my account, and said: `{said}`. On the server, run "
    "`counselctl doctor {name}`.",
    Kind.DECLINED: "The model declined to answer.",
    Kind.STUCK: "My work got stuck, so I ended it: {said}.",
}


@dataclass(frozen=True)
class Fault:
    kind: Kind
    detail: str = ""
    resets_at: float | None = None


def classify(error: str | None, status: int | None, text: str = "") -> Kind:
    """From Claude Code's name for an API error, the HTTP status and the message."""
    if error == "billing_error" or status == 402:
        return Kind.LOW_CREDIT
    if error == "authentication_failed" or status in (401, 403) or "disabled organization" in text:
        return Kind.BAD_KEY
    if error == "rate_limit" or status == 429 or "usage limit" in text.lower():
        return Kind.RATE_LIMIT
    if status == 413 or "prompt is too long" in text.lower():
        return Kind.TOO_LONG
    if status == 404 or error == "model_not_found":
        return Kind.BAD_MODEL
    if status is not None and (status >= 500 or status in (408, 409)):
        return Kind.OVERLOADED
    if _NAMES_A_MESSAGE.search(text) and (status or error == "invalid_request"):
        return Kind.MALFORMED
    if _NAMES_THE_ACCOUNT.search(f"{error} {text}"):
        return Kind.ACCOUNT
    if status is not None:
        return Kind.REJECTED
    if error == "overloaded" or "Server error mid-response" in text:  # the stream began with a 200
        return Kind.OVERLOADED
    return Kind.UNREACHABLE if error in ("server_error", "unknown") else Kind.REJECTED


def blames_the_message(kind: Kind, crashes: int, has_just_worked: bool) -> bool:
    """Return whether this failure counts towards setting a message aside.

    A rejection that names no cause counts as the last failure only if another request has just worked.
    """
    if kind is Kind.REJECTED and crashes >= CRASHES_PER_MESSAGE - 1:
        return has_just_worked
    return kind in _MAY_BE_THE_MESSAGE


def retry_at(fault: Fault, failures: int, now: float) -> float:
    """When to try again after this many failures in a row."""
    if fault.resets_at is not None and fault.resets_at > now:
        return fault.resets_at
    first = 0.25 if fault.kind in _MAY_BE_THE_MESSAGE else 2.0
    return now + min(LONGEST_WAIT, first * 2.0 ** min(failures - 1, 12))


def notice(fault: Fault, agent: str) -> str:
    when = markup.from_now(fault.resets_at) if fault.resets_at else "as soon as I can"
    said = " ".join(fault.detail.replace("`", "'").split())[:400]
    return f"{_ADVICE[fault.kind].format(name=agent, said=said)} Messages are kept, and I will answer {when}."
