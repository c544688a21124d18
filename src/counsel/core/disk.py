"""Makes changes to files survive a power cut."""

import os
from pathlib import Path


def sync_folder(path: Path) -> None:
    """Sync a folder. Creating, renaming or removing a file survives a power cut only after this."""
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
