"""Each package here is a group of features, and each package in a group is one feature.

A feature is found by its place alone. It has `setup(runtime)`, and may have `check(config)`,
which yields problems for `counselctl check`.
"""

import importlib
import pkgutil
import sys
from types import ModuleType


def discover() -> list[ModuleType]:
    return [feature for group in _packages_in(sys.modules[__name__]) for feature in _packages_in(group)]


def _packages_in(package: ModuleType) -> list[ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules(package.__path__) if module.ispkg)
    return [importlib.import_module(f"{package.__name__}.{name}") for name in names]
