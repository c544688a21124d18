"""The action kinds. Importing a module here registers those in it."""

import importlib
import pkgutil

from counsel.features.chat.registry.kinds.table import KINDS, Kind

__all__ = ["KINDS", "Kind"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
