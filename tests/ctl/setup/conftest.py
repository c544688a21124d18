import os
import pty
import re
import select
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from click.testing import CliRunner

from counsel.core.errors import CounselError
from counsel.ctl.main import cli
from counsel.testing import processes, until


@pytest.fixture
def ctl(team, monkeypatch):
    """`counselctl` in this process, which saves its imports. Returns the exit code and all that it said."""
    monkeypatch.setenv("COUNSEL_HOME", str(team.home))

    def run(*arguments, stdin=""):
        result = CliRunner().invoke(cli, list(map(str, arguments)), input=stdin)
        if isinstance(result.exception, CounselError):
            return result.exception.exit_code, f"{result.output}{result.exception}"
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result.exit_code, result.output

    return run


@pytest.fixture
def bare(team):
    """A host with no config. Returns the flags that lead to the local Discord."""
    shutil.rmtree(team.paths.config)
    return ["--api-url", team.discord.api_url, "--gateway-url", team.discord.gateway_url]


@pytest.fixture
def snapshot(team):
    def take():
        folders = (team.paths.config, team.paths.state)
        found = [path for folder in folders if folder.exists() for path in (folder, *folder.rglob("*"))]
        return {path: path.is_file() and path.read_bytes() for path in found}

    return take


class Terminal:
    def __init__(self, arguments, env):
        self._screen, inner = pty.openpty()
        # A test run in a shell's background would pass on that Ctrl-C is ignored.
        own_terminal = (
            "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
            "os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
        )
        command = [sys.executable, "-c", own_terminal, processes.BIN / "counselctl", *arguments]
        self.process = subprocess.Popen(command, env=env, stdin=inner)
        os.close(inner)
        self.shown, self._seen = "", 0

    def expect(self, pattern):
        def look():
            has_ended = self.process.poll() is not None
            self._read()
            found = re.compile(pattern).search(self.shown, self._seen)
            assert found or not has_ended, f"it ended without {pattern!r}:\n{self.shown}"
            return found

        found = until(look, f"{pattern!r} on the screen")
        self._seen = found.end()
        return found

    def answer(self, pattern, text):
        self.expect(pattern)
        self.type(f"{text}\n")

    def type(self, text):
        os.write(self._screen, text.encode())

    def wait(self):
        until(lambda: self._read() or self.process.poll() is not None, "counselctl to end")
        self._read()
        return self.process.returncode

    def close(self):
        os.close(self._screen)
        self.process.kill()
        self.process.wait()

    def _read(self):
        with suppress(OSError):
            while select.select([self._screen], [], [], 0)[0]:
                self.shown += os.read(self._screen, 65536).decode(errors="replace")


@pytest.fixture
def terminal(team):
    """Starts the real `counselctl` on a terminal."""
    started = []

    def start(*arguments, **env):
        started.append(Terminal(arguments, team.env | env))
        return started[-1]

    yield start
    for one in started:
        print(one.shown)
        one.close()
