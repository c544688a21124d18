"""The operator's own hooks. Claude Code runs them, so they are inside its sandbox."""

import logging
from itertools import chain

from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Other
from counsel.config.keys.hooks import LONGEST_HOOK, HookGroup
from counsel.config.paths import shipped
from counsel.core.envelope import shorten
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep
from counsel.shell.sandbox import is_team_writable

_BLOCKED = 2  # the exit status with which a hook says no


def add_to_session(runtime: Runtime, spec: SessionSpec, session: Session) -> None:
    config = runtime.config
    if commands := config.agent.hooks.commands:
        folders = [config.paths.config / "hooks", shipped("hooks")]
        spec.settings["hooks"] = {event: list(map(_as_setting, groups)) for event, groups in commands.items()}
        if session.audience.is_private:
            for group in chain.from_iterable(spec.settings["hooks"].values()):
                group["hooks"] = [hook for hook in group["hooks"] if not is_team_writable(config, str(hook))]
        spec.env["PATH"] = ":".join([spec.env["PATH"], *map(str, folders)])
        spec.read += folders


def log_failure(step: TurnStep) -> None:
    event = step.event
    if (
        isinstance(event, Other)
        and event.subtype == "hook_response"
        and event.data.get("outcome") != "success"
    ):
        hook, status = event.data.get("hook_name"), event.data.get("exit_code")
        stderr = "" if step.turn.audience.is_private else event.data.get("stderr")  # it can quote the call
        said = shorten(" ".join(str(stderr or "").split()), 500)
        if event.data.get("outcome") == "cancelled":
            what = "ran out of time or was interrupted"
        else:
            what = "blocked the action" if status == _BLOCKED else f"failed with exit status {status}"
        log("hook", f"A {hook} hook {what}. {said}".strip(), logging.WARNING, hook=hook, turn=step.turn.id)


def _as_setting(group: HookGroup) -> Json:
    setting = group.model_dump(mode="json", by_alias=True, exclude_none=True)
    for hook in setting["hooks"]:
        hook["timeout"] = min(hook["timeout"], LONGEST_HOOK)
    return setting
