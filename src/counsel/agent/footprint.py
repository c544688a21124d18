"""Keeps a launcher quick to start, and small while it sleeps."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lean_imports() -> Iterator[None]:
    gc.disable()  # collecting during imports finds nothing, and takes a tenth of the start
    from pydantic import BaseModel

    # mcp defines hundreds of models, of which a launcher uses a few.
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def give_back_memory() -> None:
    """glibc would keep what a turn's images and long results took."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
