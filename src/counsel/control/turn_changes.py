"""What `turn_diff` and `turn_undo` return.

    turn_diff(turn_id, user_id="", with_patch=True) -> TurnDiff, or None if the turn changed no checkout
    turn_undo(turn_id, user_id="", user_name="")    -> TurnUndone; a refusal is an error that says why

`user_id` is the person who asks, and is empty for the operator. A private chat's turn is there only for
those who can see that chat.
"""

from typing import TypedDict


class TurnDiff(TypedDict):
    turn_id: int
    summary: str  # the line under the turn
    files: int
    added: int
    removed: int
    checkouts: list[str]
    patch: str  # a unified diff, with secrets masked
    is_cut: bool  # the patch is only the start of a longer one
    undone_by: str | None
    why_no_undo: str | None  # if it is None, Undo still refuses when the files have changed since
    lasting: list[str]  # what Undo does not take back, such as "the push to origin/main"


class TurnUndone(TypedDict):
    text: str  # for the person: what was put back, and what was not
