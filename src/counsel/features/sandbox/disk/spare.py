"""Disk space that the launcher holds while a shell runs.

One call of `fallocate` can take all that is free before any look at the disk. Giving this back then leaves
room to say so, and to clean up.
"""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from counsel.core.limits import MIB

_BYTES = 16 * MIB


class Spare:
    def __init__(self) -> None:
        self.size = 0
        self._file = ExitStack()

    @asynccontextmanager
    async def held(self, folder: Path, free: int) -> AsyncIterator[None]:
        """The file has no name, so no crash leaves it behind."""
        try:
            if free > 4 * _BYTES:
                with suppress(OSError):
                    file = self._file.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                    await asyncio.to_thread(os.posix_fallocate, file.fileno(), 0, _BYTES)
                    self.size = _BYTES
            yield
        finally:
            self.release()

    def release(self) -> None:
        self._file.close()
        self.size = 0
