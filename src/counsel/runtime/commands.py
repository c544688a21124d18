"""Runs a command of Counsel's own in a session's shell, with what the model's commands have there."""

from collections.abc import Sequence

from counsel.core.sessions import Session
from counsel.runtime.runtime import Runtime
from counsel.shell import client


async def run_command(runtime: Runtime, session: Session, argv: Sequence[str], most: int) -> client.Finished:
    """Run a command in the session's shell.

    It gets the proxy and the placeholders for credentials, but cannot use the model. `most` limits the size
    of its output.
    """
    config, spec = runtime.config.for_audience(session.audience), runtime.prompts.spec(session)
    spec.meter = None
    job = client.command_job(config, list(argv), spec.env | {"GIT_TERMINAL_PROMPT": "0"})
    return await client.run(config, job, most=most, port=spec.new_port() if spec.new_port else None)
