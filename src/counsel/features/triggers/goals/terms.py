"""What an asker decides about a goal, and the limits on that. Pure."""

import math
import re
from dataclasses import dataclass

from counsel.core.costs import dollars
from counsel.core.durations import format_duration, parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.quoting import fenced, visible

DEFAULT_USD = 5.0
LONGEST_PROMPT = 8000
_MOST_USD = 10_000
_LONGEST_PACE = 366 * DAY
_KEEP_EVERY = 600.0


@dataclass(frozen=True)
class Terms:
    prompt: str
    check: str | None
    every: float | None  # seconds
    usd: float
    keep: bool


def checked_key(key: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", key):
        raise CounselError("A goal's key has up to 64 letters, digits, _ and -, like keep-green.")
    return key


def terms_of(prompt: str, check: str | None, every: str | None, usd: float, *, keep: bool) -> Terms:
    if not prompt.strip() or len(prompt) > LONGEST_PROMPT:
        raise CounselError(f"Say in `prompt` what to achieve, in at most {LONGEST_PROMPT} characters.")
    if not (math.isfinite(usd) and 0 < usd <= _MOST_USD):
        raise CounselError(f"Give `usd` as dollars, above 0 and at most {_MOST_USD}.")
    if keep and check is None:
        raise CounselError("`keep` needs a `check`, since a goal is watched without the model.")
    seconds = _pace(every) if every is not None else _KEEP_EVERY if keep else None
    return Terms(prompt.encode(errors="replace").decode().strip(), check, seconds, usd, keep)


def shown(terms: Terms) -> str:
    """All of the terms, exactly, for a person who may have to agree to them."""
    pace = f" Pace: every {format_duration(terms.every)}." if terms.every else ""
    kept = " It is kept after it is met." if terms.keep else ""
    check = f"Check:\n{_block(terms.check)}" if terms.check else "It has no check, so a model judges it."
    return f"{_block(terms.prompt)}\n{check}\nBudget: {dollars(terms.usd)}.{pace}{kept}"


def _block(text: str) -> str:
    return f"```\n{fenced(visible(text))}\n```"


def _pace(every: str) -> float:
    try:
        seconds = parse_duration(every)
    except ValueError as error:
        raise CounselError(f"every: {error}.") from None
    if not 1 <= seconds <= _LONGEST_PACE:
        raise CounselError("every: give a pace between one second and a year, like 10m.")
    return seconds
