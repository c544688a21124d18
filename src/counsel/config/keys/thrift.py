"""Keys for keeping the bill low."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from counsel.config.values import AnyCase, Duration, Many, Section, between

EXTRA_TOOLS = ("Workflow", "ListAgents", "ReportFindings", "BundledSkills")
IDLE_COMPACT_TOKENS = 30_000
_FEWEST_TOKENS, _MOST_TOKENS = 20_000, 1_000_000


def _extra_tool(value: object) -> str:
    for name in EXTRA_TOOLS:
        if name.lower() == str(value).strip().lower():
            return name
    raise ValueError(f"not one of the tools that Counsel leaves out. Choose from: {', '.join(EXTRA_TOOLS)}")


def _tokens_or_off(value: object) -> int | None:
    text = str(value).strip().lower().replace("_", "").replace(",", "")
    if text in ("off", "none", "no", "false"):
        return None
    if text in ("on", "yes", "true"):
        return IDLE_COMPACT_TOKENS
    digits = text.removesuffix("k") + "000" * text.endswith("k")
    if digits.isdecimal() and len(digits) < 10 and _FEWEST_TOKENS <= int(digits) <= _MOST_TOKENS:
        return int(digits)
    raise ValueError(f"give a number of tokens from {_FEWEST_TOKENS} to {_MOST_TOKENS}, or `off`")


class ThriftKeys(Section):
    cache: AnyCase[Literal["auto", "5m", "1h"]] = "auto"
    """How long the prompt cache lasts. `auto` takes whichever would have been cheaper in recent days."""
    idle_compact: Annotated[int | None, BeforeValidator(_tokens_or_off)] = IDLE_COMPACT_TOKENS
    """A quiet session of at least this many tokens is compacted just before its cache lapses, or `off`."""
    extra_tools: Many[Annotated[str, BeforeValidator(_extra_tool)]] = ()
    """Parts of Claude Code to switch back on: `Workflow`, `ListAgents`, `ReportFindings`, `BundledSkills`."""
    schedule_if_timeout: Annotated[Duration, between(1, 600)] = 60
    """How long a schedule's `if` command may run before it counts as broken. At most 10 minutes."""
    goal_check_timeout: Annotated[Duration, between(1, 3600)] = 900
    """How long a goal's check may run before it counts as failed. At most an hour."""
