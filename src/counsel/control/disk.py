"""An agent's use of the disk, as `status` and the control method `disk` give it."""

from typing import TypedDict


class DiskUse(TypedDict):
    used_bytes: int | None  # the shells' folders and the launcher's; None until they are first measured
    private_chats_bytes: int  # a part of that
    launcher_bytes: int  # another part: the database and the indexes
    limit_bytes: int | None  # `sandbox.disk`, which bounds the shells' part
    free_bytes: int
    measured_at: float | None


class DiskReport(DiskUse):
    largest: list[tuple[str, int]]  # in the team's folders
    unused_private: list[tuple[str, int]]  # folders of private chats that have no session any more
