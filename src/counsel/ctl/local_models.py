"""Which local models a team's configs ask for."""

from contextlib import suppress

from counsel.config.load import load_config
from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.models import catalogue
from counsel.models.model import Model


def wanted(paths: Paths, what: str | None) -> list[Model]:
    """`what` is a model, a purpose, or None for every purpose whose extra is installed."""
    if what and what.lower() in catalogue.PURPOSES:
        return _in_use(paths, what.lower())
    if what:
        return [catalogue.find(what)]
    installed = [model for model in catalogue.models() if model.is_default and model.has_libraries]
    if not installed:
        advice = catalogue.find("voice").how_to_install
        raise CounselError(f"Neither of the extras `recall` and `voice` is installed. For one, run: {advice}")
    return [model for default in installed for model in _in_use(paths, default.purpose)]


def _in_use(paths: Paths, purpose: str) -> list[Model]:
    """The models that agents name, or else the default one, and those that work beside them."""
    found = []
    for name in paths.agent_names():
        with suppress(CounselError):
            agent = load_config(paths, name, with_secrets=False).agent
            section = agent.voice if purpose == "voice" else agent.memory
            if not getattr(section, "url", None):
                found.append(catalogue.find(getattr(section, "model", None) or purpose, purpose))
    return [*(dict.fromkeys(found) or [catalogue.find(purpose)]), *catalogue.additions(purpose)]
