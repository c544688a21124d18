"""`counsel-agent NAME`: runs one agent in the foreground."""

import argparse
import asyncio
import logging
import os
import sys
from collections.abc import Sequence

from counsel import __version__
from counsel.agent.footprint import lean_imports
from counsel.agent.logs import start_logging
from counsel.config.paths import Paths
from counsel.core.errors import CounselError, leaves
from counsel.core.log import log
from counsel.core.redaction import Redactor


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("counsel-agent", description="Run one Counsel agent in the foreground.")
    parser.add_argument("name", help="the agent, as in agents/NAME.yaml")
    parser.add_argument("--version", action="version", version=__version__)
    name = parser.parse_args(arguments).name
    os.umask(0o007)
    redactor = Redactor()
    start_logging(name, redactor)
    try:
        _run(name, redactor)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if known := next((leaf for leaf in leaves(error) if isinstance(leaf, CounselError)), None):
            for line in str(known).splitlines():
                log("exit", line, logging.ERROR)
            sys.exit(known.exit_code)
        log("bug", "The launcher failed", logging.CRITICAL, trace=True)
        sys.exit(1)


def _run(name: str, redactor: Redactor) -> None:
    with lean_imports():
        from counsel.agent.launcher import Launcher

        launcher = Launcher(Paths.find(), name, redactor)
    asyncio.run(launcher.run())
