import json
import subprocess
import threading
from contextlib import ExitStack
from itertools import count

import pytest

from counsel.testing import until
from counsel.testing.processes import BIN

CHANNEL = "notifications/claude/channel"


class Client:
    """Speaks to `counselctl mcp NAME --channel` as Claude Code does, in plain lines of JSON."""

    def __init__(self, process):
        self.process, self.received, self._ids = process, [], count(1)
        threading.Thread(target=self._read, daemon=True).start()
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        self.greeting = self.request("initialize", hello)
        self.notify("notifications/initialized", {})

    def _read(self):
        for line in self.process.stdout:
            self.received.append(json.loads(line))

    def notify(self, method, params, **more):
        print(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}),
            file=self.process.stdin,
        )
        self.process.stdin.flush()

    def request(self, method, params):
        self.notify(method, params, id=(id_ := next(self._ids)))
        return until(lambda: next((frame for frame in self.received if frame.get("id") == id_), None))[
            "result"
        ]

    def call(self, tool, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def ask_permission(self, **params):
        self.notify(f"{CHANNEL}/permission_request", params)

    @property
    def messages(self):
        return [frame["params"] for frame in self.received if frame.get("method") == CHANNEL]

    @property
    def verdicts(self):
        return [frame["params"] for frame in self.received if frame.get("method") == f"{CHANNEL}/permission"]

    def wait_for(self, text):
        return until(lambda: next((item for item in self.messages if text in item["content"]), None), text)


@pytest.fixture
def attach(team):
    def start(agent):
        command = [BIN / "counselctl", "mcp", agent.name, "--channel"]
        pipe = subprocess.PIPE
        process = stack.enter_context(
            subprocess.Popen(command, env=team.env, stdin=pipe, stdout=pipe, text=True)
        )
        stack.callback(process.kill)
        client = Client(process)
        until(lambda: agent.status()["channel"])
        return client

    with ExitStack() as stack:
        yield start
