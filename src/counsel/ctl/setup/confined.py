"""Runs a program for an operator as Claude itself runs: on the agent's shell's side.

The agent's shell can write the settings that git, ssh and Claude Code read, and those can name commands.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from counsel.config.load import Config
from counsel.config.paths import shipped
from counsel.core.types import Json
from counsel.ctl import host, shell_unit, terminal
from counsel.shell import client, sandbox, unit
from counsel.shell.environment import environment

T = TypeVar("T")


def run(config: Config, *command: str | Path, stdin: bytes = b"") -> tuple[int, str]:
    """In its workspace, with no terminal. Returns the exit code and all output."""
    job = _job(config, command, {"GIT_TERMINAL_PROMPT": "0"})
    finished = asyncio.run(_with_proxy(config, lambda port: client.run(config, job, stdin, port=port)))
    return finished.code, (finished.stdout + finished.stderr).decode(errors="replace").strip()


def run_claude(config: Config, *arguments: str) -> tuple[int, str]:
    return run(config, sandbox.claude_binary(config), *arguments)


def attach(config: Config, *command: str | Path) -> int:
    """With the operator's input and output. Returns the exit code."""
    job = _job(config, command, {"TERM": os.environ.get("TERM", "dumb")})
    return asyncio.run(_with_proxy(config, lambda port: terminal.attach(config, job, port)))


def talk_to_claude(config: Config, *arguments: str) -> int:
    return attach(config, sandbox.claude_binary(config), *arguments)


async def _with_proxy(config: Config, work: Callable[[client.Port], Awaitable[T]]) -> T:
    """This process serves the job's proxy, since the launcher may be down. The model is closed to it."""
    from counsel.proxy.gate import Gate
    from counsel.proxy.policy import Policy
    from counsel.proxy.server import Proxy

    policy = Policy.of(config)
    proxy, gate = Proxy(), Gate(lambda: policy, lambda _destination, _reason: None)
    try:
        return await work(proxy.port(config, gate, meter=None))
    finally:
        await proxy.close()


def _job(config: Config, command: Sequence[str | Path], more: dict[str, str]) -> Json:
    if config.paths.mode == "system":
        host.require_root(config.paths)
        shell_unit.apply_grants(config)
        if not unit.socket_path(config).exists():
            sockets = (f"counsel-{kind}@{config.name}.socket" for kind in ("shell", "opener"))
            host.systemctl(config.paths, "start", *sockets)
    folder = config.paths.config
    read = [folder / "hooks", folder / "skills", folder / "plugins", shipped("hooks")]
    return client.command_job(config, command, environment(config) | more, read)
