"""Tells the model what its shell may do, and tells people when the shell runs into a limit."""

from collections.abc import Iterator
from functools import partial

from counsel.config.load import Config
from counsel.core import clock
from counsel.core.limits import MIB, SHELL_TASKS
from counsel.features.sandbox.shell_limits.description import describe
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import LimitReached
from counsel.shell import sandbox


def check(config: Config) -> Iterator[str]:
    granted = config.agent.sandbox
    if granted.containers and sandbox.uses_landlock(config):
        place = config.where("sandbox", "containers")
        yield f"{place}: Landlock forbids mounts. Remove it, or run the agent under the system unit."


def setup(runtime: Runtime) -> None:
    runtime.plugs.session_setup.add("machine", lambda spec, _: spec.prompt.append(describe(runtime.config)))
    runtime.signals.on(LimitReached, partial(_on_limit, runtime))


def _on_limit(runtime: Runtime, event: LimitReached) -> None:
    """The kernel ends a command that takes too much memory. It only refuses further processes."""
    conversation = runtime.conversations.get(event.conversation)
    if conversation is None or not conversation.is_awake:
        return
    chat_id = event.chat_id
    if event.limit == "memory":
        most = runtime.config.agent.sandbox.memory
        limit = f"its {most / MIB:g} MiB (`sandbox.memory`)" if most else "what the host leaves for it"
        text = f"My shell ran out of memory, so the kernel killed a command. It may use {limit}."
    else:
        conversation.stop("the shell ran out of processes")
        text = (
            f"My shell reached its limit of {SHELL_TASKS} processes and threads, so I ended all that ran "
            "in it. Tell me how to go on."
        )
    runtime.problems.report(text)
    runtime.notes.add(text, event.conversation)
    runtime.delivery.notice(chat_id, text, key=f"limit:{event.limit}:{chat_id}:{clock.now() // 60:.0f}")
