"""The models that Counsel knows. The module that is named for a purpose lists its own, in `MODELS`."""

from importlib import import_module
from importlib.util import find_spec

from counsel.core.errors import CounselError
from counsel.models.model import Model

PURPOSES = ("recall", "voice")


def models(purpose: str | None = None) -> list[Model]:
    modules = [f"{__package__}.{name}" for name in PURPOSES if purpose in (None, name)]
    return [model for module in modules if find_spec(module) for model in import_module(module).MODELS]


def additions(purpose: str) -> list[Model]:
    return [model for model in models(purpose) if model.is_addition]


def find(name: str, purpose: str | None = None) -> Model:
    """The model with this name or repository. The name of a purpose stands for its default model."""
    known = [model for model in models(purpose) if not (purpose and model.is_addition)]
    for model in known:
        names = (model.name, model.repository, model.purpose if model.is_default else model.name)
        if name.lower() in map(str.lower, names):
            return model
    raise CounselError(f"There is no local model {name}. Choose from: {', '.join(m.name for m in known)}.")
