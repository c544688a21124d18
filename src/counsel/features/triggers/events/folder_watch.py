"""Tells when a file is moved into a folder, so that an idle launcher need not poll."""

import asyncio
import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_IN_MOVED_TO = 0x80


@contextmanager
def watching(folders: Iterable[Path], on_change: Callable[[], None]) -> Iterator[bool]:
    """Yield whether it works. It does not if the user has used up the kernel's inotify limits."""
    libc, loop = ctypes.CDLL(None), asyncio.get_running_loop()
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        yield False
        return

    def changed() -> None:
        os.read(descriptor, 1 << 16)
        on_change()

    try:
        loop.add_reader(descriptor, changed)
        watches = [
            libc.inotify_add_watch(descriptor, os.fsencode(folder), _IN_MOVED_TO) for folder in folders
        ]
        yield min(watches) >= 0
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
