"""Imported once by the process that launchers are forked from. What a launcher would import is its load."""

from importlib import import_module

from pydantic import BaseModel


def _build_models(base: type[BaseModel]) -> None:
    """Each launcher would otherwise build those that it uses."""
    for model in base.__subclasses__():
        if model.__module__.startswith(("counsel.config", "mcp_types")):
            model.model_rebuild(raise_errors=False)
        _build_models(model)


with import_module("counsel.agent.footprint").lean_imports():
    import_module("counsel.agent.launcher")
    import_module("counsel.features").discover()
    _build_models(BaseModel)
