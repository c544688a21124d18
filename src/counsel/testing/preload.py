"""Imported once by the process that launchers are forked from. What a launcher would import is its load."""

import gc
import importlib

importlib.import_module("counsel.features").discover()
gc.freeze()
