"""Asks people in a chat: before a call that needs approval, about a plan, and the model's own questions."""

from pathlib import Path

from counsel.control.records import FeatureStatus
from counsel.features.sandbox.approvals.answers import Answers
from counsel.features.sandbox.approvals.desk import Desk
from counsel.features.sandbox.approvals.guard import Guard
from counsel.features.sandbox.approvals.listing import REVOKE, Listing
from counsel.features.sandbox.approvals.store import PREFIX
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("approvals", Path(__file__).with_name("migrations"))
    desk = Desk(runtime)
    guard, answers, listing = Guard(runtime, desk), Answers(runtime, desk), Listing(runtime, desk)
    plugs = runtime.plugs
    plugs.session_setup.add("approvals", guard.prepare)
    plugs.permission_checks.add("approvals", guard)
    plugs.routers.add("approvals", answers.route)
    plugs.wake_filters.add("approvals", answers.typed)
    # Approvers need not be listed people, and any listed person may answer a question.
    runtime.interactions.component(PREFIX, answers.clicked, who=Who.ANYONE)
    runtime.interactions.component(REVOKE, listing.command, who=Who.APPROVER)
    runtime.interactions.command(
        "approvals",
        "Show the team's open requests and saved rules",
        listing.command,
        who=Who.APPROVER,
    )
    plugs.awaiting.add("approvals", desk.is_awaited_in)
    plugs.status.add("approvals", lambda: FeatureStatus(approvals=desk.pending()))
    plugs.control.add("approvals", listing.own)
    plugs.control.add("approvals_revoke", listing.revoke)
    plugs.control.add("approvals_settled", lambda: list(desk.settled))
    plugs.control.add("approvals_in_full", desk.pending_in_full)
    plugs.control.add("approvals_answer_as", answers.by_owner)
    plugs.control.add("approvals_answer", answers.by_operator)
