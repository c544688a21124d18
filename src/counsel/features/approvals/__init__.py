"""Asks people in Discord: before a call that needs approval, about a plan, and the model's own questions."""

from pathlib import Path

from counsel.claude.events import Decision, PermissionRequest
from counsel.features.approvals.answers import Answers
from counsel.features.approvals.desk import Desk
from counsel.features.approvals.guard import Guard
from counsel.features.approvals.listing import REVOKE, Listing
from counsel.features.approvals.store import PREFIX
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime

_INTEGER = 4


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("approvals", Path(__file__).with_name("migrations"))
    desk = Desk(runtime)
    guard, answers, listing = Guard(runtime, desk), Answers(runtime, desk), Listing(runtime, desk)
    runtime.session_setup.append(guard.prepare)
    runtime.permission_checks.append(guard)
    runtime.intake.routers.append(answers.route)
    runtime.intake.wake_filters.append(answers.typed)
    # Approvers need not be listed people, so these handlers check for themselves.
    runtime.interactions.component(PREFIX, answers.clicked, who=Who.ANYONE)
    runtime.interactions.component(REVOKE, listing.command, who=Who.ANYONE)
    runtime.interactions.command(
        "approvals",
        "Show the team's open requests and saved rules",
        listing.command,
        who=Who.ANYONE,
        options=[
            {"type": _INTEGER, "name": REVOKE, "description": "The number of a saved rule to take back"}
        ],
    )
    runtime.awaiting.append(desk.is_awaited_in)
    runtime.status_fields["approvals"] = desk.pending
    runtime.control |= {"approvals": listing.own, "approvals_revoke": listing.revoke}


async def ask_approver(runtime: Runtime, request: PermissionRequest, chat_id: str) -> Decision:
    """For a request that belongs to no turn. It waits for the answer; cancelling withdraws the request."""
    guard = next(check for check in runtime.permission_checks if isinstance(check, Guard))
    return await guard.ask_outside_a_turn(request, chat_id)
