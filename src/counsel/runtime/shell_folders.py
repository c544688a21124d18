"""Which audiences have a shell's folders on this host."""

import os
from contextlib import suppress

from counsel.core.audiences import TEAM, Audience
from counsel.runtime.runtime import Runtime


def audiences_with_folders(runtime: Runtime) -> list[Audience]:
    """The team comes first. A chat that has become the team's keeps the folders that it had while private."""
    names = []
    with suppress(FileNotFoundError):
        names = sorted(os.listdir(runtime.config.dirs.audiences))
    known = {audience.chat_id: audience for audience in runtime.sessions.table.private_audiences()}
    return [TEAM, *(known.get(name, Audience(name)) for name in names)]
