"""The checks of a commit, on either forge."""

from counsel.core.payloads import text_at
from counsel.core.types import Json
from counsel.forges.client import Forge, ForgeError, time_of

# GitHub Actions reports a job that ran out of time as cancelled.
_FAILED = ("failure", "error", "timed_out", "startup_failure", "cancelled", "action_required")
_PASSED = ("success", "neutral", "skipped", "warning")


async def checks_of(forge: Forge, commit: str) -> list[Json]:
    """Return the latest result of each, without a run that was cancelled to make way for a later one."""
    checks = await forge.every(f"commits/{commit}/status", "statuses")
    if forge.is_github:
        try:
            checks += await forge.every(f"commits/{commit}/check-runs", "check_runs")
        except ForgeError as error:
            if error.wait or error.status != 403:  # not every kind of token may read check runs
                raise
            checks += await forge.every("actions/runs", "workflow_runs", head_sha=commit)
    latest = {name_of(check): check["id"] for check in sorted(checks, key=lambda check: check["id"])}
    return [
        check for check in checks if result_of(check) != "cancelled" or latest[name_of(check)] == check["id"]
    ]


def name_of(check: Json) -> str:
    return text_at(check, "name", "context")


def result_of(check: Json) -> str:
    return text_at(check, "conclusion", "state", "status")


def ended_at(check: Json) -> float:
    return time_of(text_at(check, "completed_at", "updated_at"))


def has_failed(check: Json) -> bool:
    return result_of(check) in _FAILED


def have_passed(checks: list[Json]) -> bool:
    results = set(map(result_of, checks))
    return "success" in results and results <= set(_PASSED)
