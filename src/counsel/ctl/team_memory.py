"""How `counselctl` reaches memory: through any launcher that runs, or else as a launcher's user."""

import os
import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from counsel.config.credentials import load_secrets
from counsel.config.paths import Paths
from counsel.control.client import NotRunning
from counsel.core.errors import ConfigError, CounselError
from counsel.core.redaction import Redactor
from counsel.ctl import host
from counsel.ctl.agents import ask, chosen


def operate(operation: str, **arguments: object) -> Any:
    """One of `features.team.memory.operations`."""
    return operate_as(chosen(None), operation, **arguments)


def operate_as(names: Sequence[str], operation: str, **arguments: object) -> Any:
    """Through the first of these agents that runs. Each has its own index of its conversations."""
    paths = Paths.find()
    for name in names:
        with suppress(NotRunning):
            return ask(name, "memory", timeout=None, operation=operation, arguments=arguments)

    from counsel.core.askers import OPERATOR
    from counsel.features.team.memory import operations
    from counsel.features.team.memory.store import Memory
    from counsel.store.audit import AuditLog
    from counsel.store.database import Database

    name = next((name for name in names if paths.agent(name).root.exists()), names[0])
    redactor = team_redactor()
    model = model_of(name)

    def in_own_process() -> Any:
        for folder in (paths.agent(name).private, paths.memory):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        memory = Memory.of(paths, name, redactor.mask, model)
        result = operations.ALL[operation](memory, **arguments)
        if action := operations.ACTIONS.get(operation):
            with closing(Database(paths.agent(name).database)) as db:
                AuditLog(db).add(
                    OPERATOR.id, str(arguments["person"]), action, str(arguments.get("file", ""))
                )
        return redactor.mask_json(result)

    if paths.mode == "system":
        host.prepare_state(paths, name)
    return host.call_as(paths, name, in_own_process, launcher=True)


def model_of(name: str) -> str | None:
    """The agent's `memory.model`. Memory can be read and corrected while a config is broken."""
    from counsel.config.load import load_config

    with suppress(ConfigError):
        return load_config(Paths.find(), name, with_secrets=False).agent.memory.model
    return None


def sync_now() -> str:
    """Only a launcher has the remote's secret."""
    for name in chosen(None):
        with suppress(NotRunning):
            if done := ask(name, "memory_sync", timeout=None):
                return str(done)
    raise CounselError("No running agent has `memory.remote`. Set it for one, and start that agent.")


def team_redactor() -> Redactor:
    """Knows every agent's secrets that this user may read. A launcher knows only its own and the team's."""
    paths, redactor = Paths.find(), Redactor()
    for name in paths.agent_names():
        with suppress(ConfigError):
            redactor.add(load_secrets(paths, name, platform=None).values())
    return redactor


def person() -> str:
    """The author of a change made from this terminal."""
    login = re.sub(r"[^\w.-]", "", os.environ.get("SUDO_USER") or os.environ.get("USER") or "")
    return f"operator:{login}" if login else "operator"
