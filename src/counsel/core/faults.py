"""What went wrong with Claude, what to tell people, and when to try again."""

from dataclasses import dataclass
from enum import StrEnum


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
    REJECTED = "rejected"


# The message may be the cause of these, so they count towards setting it aside.
BLAMES_THE_MESSAGE = frozenset({Kind.CRASH, Kind.KILLED, Kind.TOO_LONG, Kind.REJECTED})
# A history that the API will not take fails every later turn too.
SPOILS_THE_SESSION = frozenset({Kind.TOO_LONG, Kind.REJECTED})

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
    Kind.REJECTED: "Anthropic's API rejected my request. See `journalctl -u counsel@{name}`.",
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
    if status is not None:
        return Kind.OVERLOADED if status >= 500 or status in (408, 409) else Kind.REJECTED
    if error == "overloaded" or "Server error mid-response" in text:  # the stream began with a 200
        return Kind.OVERLOADED
    return Kind.UNREACHABLE if error in ("server_error", "unknown") else Kind.REJECTED


def retry_at(fault: Fault, failures: int, now: float) -> float:
    """When to try again after this many failures in a row."""
    if fault.resets_at is not None and fault.resets_at > now:
        return fault.resets_at
    first = 0.25 if fault.kind in BLAMES_THE_MESSAGE else 2.0
    return now + min(LONGEST_WAIT, first * 2.0 ** min(failures - 1, 12))


def notice(fault: Fault, agent: str) -> str:
    when = f"<t:{int(fault.resets_at)}:R>" if fault.resets_at else "as soon as I can"
    return f"{_ADVICE[fault.kind].format(name=agent)} Messages are kept, and I will answer {when}."
