"""Each package here is one feature, found by its place alone.

It has `setup(runtime)`, and may have `check(config)`, which yields problems for `counselctl check`.
"""

import importlib
import pkgutil
from types import ModuleType


def discover() -> list[ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return [importlib.import_module(f"{__name__}.{name}") for name in names]
