"""Makes changes to files survive a power cut."""

import os
from pathlib import Path


def sync_folder(path: Path) -> None:
    """A file that was made, renamed or removed is so on disk only once its folder is synced."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
