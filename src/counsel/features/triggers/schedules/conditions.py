"""A schedule's `if`: a command in the shell's sandbox that decides whether the model is needed.

The rules on who may have such a command run also apply to a goal's check.
"""

import asyncio
from dataclasses import dataclass
from fnmatch import fnmatchcase

from counsel.claude.stream import PermissionRequest
from counsel.config.load import Config
from counsel.core.askers import Asker, Powers
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.features.triggers.schedules import bash_rules
from counsel.runtime.callbacks import check_permission
from counsel.runtime.commands import run_command
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller
from counsel.runtime.turn import CallSite

LONGEST_COMMAND = 2000
LONGEST_OUTPUT = 8000


@dataclass(frozen=True)
class Use:
    """What an unattended command is for, in the words of errors and of its approval card."""

    owner: str
    name: str
    description: str


IF = Use("schedule", "`if`", "Run this unattended, each time a schedule falls due")


@dataclass(frozen=True)
class Verdict:
    is_met: bool = False
    output: str = ""
    fault: str = ""  # why the command gave no answer


def judge(code: int, stdout: str, stderr: str) -> Verdict:
    """As with grep and test, 1 means no. A script that crashes often exits 1 too, but it complains."""
    if code == 0:
        cut = f"\n[Only the first {LONGEST_OUTPUT} characters are shown.]" * (len(stdout) > LONGEST_OUTPUT)
        return Verdict(is_met=True, output=stdout[:LONGEST_OUTPUT].strip() + cut)
    if code == 1 and not stderr.strip():
        return Verdict()
    complaint = shorten(stderr.strip().rpartition("\n")[2].replace("`", "'"), 300)
    return Verdict(fault=f"exited with {code}" + (f": `{complaint}`" if complaint else ""))


def vet(runtime: Runtime, command: str, use: Use = IF) -> bool:
    """Returns whether the agent's rules want a person behind the command. Raises if it may not run."""
    if not command.strip() or len(command) > LONGEST_COMMAND or not _is_text(command):
        raise CounselError(f"Give {use.name} a shell command of at most {LONGEST_COMMAND} characters.")
    if runtime.redactor.mask(command) != command:
        raise CounselError(f"{use.name} holds a secret, which would be stored. Name its variable instead.")
    permission = _permission(runtime.config, command)
    if permission == "deny":
        raise CounselError(f"This agent's permissions.deny refuses that {use.name} command.")
    return permission == "ask"


async def approve(runtime: Runtime, caller: Caller, command: str, use: Use = IF) -> bool:
    """Returns whether a person stands behind the command. Raises if it may not run."""
    needs_person = vet(runtime, command, use) or caller.asker.powers is not Powers.FULL
    if caller.is_operator or not needs_person:
        return caller.is_operator
    turn, addressed = caller.turn, bool(caller.turn and caller.turn.addressed)
    site = CallSite(caller.session, caller.chat_id, turn, addressed, ask_rules=("Bash",), asker=caller.asker)
    call = {"command": command, "description": use.description}
    decision = await check_permission(runtime.plugs, site, PermissionRequest("Bash", call))
    if decision is None or not decision.allow:
        why = decision.message if decision else "Nobody can give one here."
        raise CounselError(f"No {use.owner} was made, since its {use.name} command needs an approval. {why}")
    return True


def obstacle(runtime: Runtime, command: str, asker: Asker, use: Use = IF, *, is_approved: bool) -> str:
    """Why a stored command may not run, since rules and powers can change. Empty if it may."""
    permission = _permission(runtime.config, command)
    if permission == "deny":
        return "is refused by permissions.deny"
    if not is_approved and (permission == "ask" or asker.powers is not Powers.FULL):
        return f"now needs an approval; create the {use.owner} again"
    return ""


async def run(
    runtime: Runtime, session: Session, command: str, *, is_approved: bool, asker: Asker
) -> Verdict:
    config = runtime.config
    if fault := obstacle(runtime, command, asker, is_approved=is_approved):
        return Verdict(fault=fault)
    try:
        async with asyncio.timeout(config.agent.schedule_if_timeout):
            finished = await run_command(runtime, session, ["/bin/bash", "-c", command], 8 * LONGEST_OUTPUT)
    except TimeoutError:
        limit = format_duration(config.agent.schedule_if_timeout)
        return Verdict(fault=f"was stopped after {limit} (`schedule_if_timeout`)")
    except CounselError as error:
        return Verdict(fault=f"could not be started: {str(error).rstrip('.')}")
    streams = (finished.stdout, finished.stderr)
    return judge(finished.code, *(runtime.redactor.mask(text.decode(errors="replace")) for text in streams))


def _permission(config: Config, command: str) -> str:
    permission = bash_rules.judge(command, config.agent.permissions)
    # An operator's hook may be there to guard Bash. It cannot see this command, so a person must.
    matchers = [group.matcher or "*" for group in config.agent.hooks.commands.get("PreToolUse", ())]
    is_guarded = any("Bash" in matcher or fnmatchcase("Bash", matcher.lstrip(".")) for matcher in matchers)
    return "ask" if permission == "allow" and is_guarded else permission


def _is_text(command: str) -> bool:
    return "\0" not in command and command.encode(errors="replace").decode() == command
