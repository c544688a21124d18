"""Imported once by the process that launchers are forked from. What a launcher would import is its load."""

from importlib import import_module

with import_module("counsel.agent.footprint").lean_imports():
    import_module("counsel.agent.launcher")
    import_module("counsel.features").discover()
