"""Runs a program for an operator as Claude itself runs: as the agent's user, and in its sandbox.

The agent's shell can write the settings that git, ssh and Claude Code read, and those can name commands.
"""

import os
import pty
import subprocess
from pathlib import Path

from counsel.claude import sandbox
from counsel.claude.wrapper import PID_LINE
from counsel.config.load import Config
from counsel.ctl import host


def run(config: Config, *command: str | Path, read: tuple[Path, ...] = ()) -> tuple[int, str]:
    """In its workspace, with no terminal. Returns the exit code and all output."""
    env = host.call_as(config.paths, config.name, lambda: _environment(config, Path("/usr/bin/env"), read))
    done = host.run_as(
        config.paths,
        config.name,
        [sandbox.WRAPPER, f"--chdir={config.dirs.workspace}", *command],
        env=env,
        stdin=subprocess.DEVNULL,
        check=False,
    )
    lines = (done.stdout + done.stderr).splitlines()
    return done.returncode, "\n".join(line for line in lines if not line.startswith(PID_LINE))


def run_claude(config: Config, *arguments: str) -> tuple[int, str]:
    return run(config, sandbox.claude_binary(config), *arguments)


def talk_to_claude(config: Config, *arguments: str) -> int:
    """On a terminal of its own, so that it cannot type into the operator's."""

    def converse() -> int:
        env = _environment(config, sandbox.claude_binary(config), interactive=True)
        os.chdir(config.dirs.home)
        os.environ.clear()
        os.environ.update(env)
        return os.waitstatus_to_exitcode(pty.spawn([str(sandbox.WRAPPER), *arguments]))

    return int(host.call_as(config.paths, config.name, converse))


def _environment(
    config: Config, program: Path, read: tuple[Path, ...] = (), *, interactive: bool = False
) -> dict[str, str]:
    """Asked as the agent's user, since the grants depend on what that user can read."""
    granted = sandbox.grants(config, read) if config.agent.sandbox.enabled else None
    env = sandbox.environment(config) | {"TERM": os.environ.get("TERM", "dumb"), "GIT_TERMINAL_PROMPT": "0"}
    return sandbox.wrapper_environment(program, env, granted, interactive=interactive)
