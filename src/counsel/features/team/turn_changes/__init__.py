"""Ends a turn that changed files in a checkout with a line that counts them, and Diff and Undo buttons."""

from counsel.features.team.turn_changes.records import Changes
from counsel.features.team.turn_changes.review import Review
from counsel.features.team.turn_changes.snapshots import Snapshots
from counsel.features.team.turn_changes.watching import TIMER, Watcher
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStep


def setup(runtime: Runtime) -> None:
    changes, snapshots = Changes(runtime.db), Snapshots(runtime)
    review = Review(runtime, changes, snapshots)
    watcher = Watcher(runtime, changes, snapshots, review.announce)
    runtime.plugs.claude_hook("PreToolUse").add("snapshots", watcher.before_tool)
    runtime.signals.on(TurnStep, watcher.on_step)
    runtime.signals.on(TurnEnded, watcher.on_end)
    runtime.plugs.services.add("cut-off snapshots", watcher.finish_cut_off_turns)
    runtime.plugs.status.add("snapshots", lambda: {"snapshots_due": len(watcher.finishing)})
    runtime.timers.on(TIMER, watcher.expire, needs_chat=False)
    runtime.interactions.component("diff", review.diff_clicked, who=Who.LISTED)
    runtime.interactions.component("undo", review.undo_clicked, who=Who.LISTED)
    runtime.plugs.control.add("turn_diff", review.turn_diff)
    runtime.plugs.control.add("turn_undo", review.turn_undo)
