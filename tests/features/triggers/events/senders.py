"""The listener as a process, and deliveries to it."""

import hmac
import json
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress

from counsel.testing import processes, until

SECRET = "a-secret-for-the-tests"
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares loading the system's certificates


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def http(method, url, body=None, headers=None, context=None):
    """Returns the status and the text. No proxy is used."""
    request = urllib.request.Request(url, body, headers or {}, method=method)
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context or _NO_TLS)
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


class Server:
    """A program that listens on loopback, and can be killed and started again."""

    context = None  # for TLS

    def __init__(self, command, port, log, **options):
        self.command, self.port, self.log, self.options = command, port, log, options
        self.url = f"http://127.0.0.1:{port}"

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, **self.options)

        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(OSError):
                return http("GET", self.url, context=self.context)

        try:
            until(answers, f"{self.command[0]} to listen")
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()


class Listener(Server):
    def __init__(self, team):
        port = free_port()
        team.configure(events={"listen": f"127.0.0.1:{port}"})
        super().__init__(
            [processes.BIN / "counselctl", "events"], port, team.home / "events.log", env=team.env
        )

    def github(self, route, payload, delivery, event="workflow_run"):
        body = json.dumps(payload).encode()
        return http("POST", f"{self.url}/hooks/{route}", body, github_headers(body, delivery, event))


def github_headers(body, delivery, event="workflow_run", secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {
        "X-Hub-Signature-256": f"sha256={signature}",
        "X-GitHub-Delivery": delivery,
        "X-GitHub-Event": event,
        "Content-Type": "application/json",
    }


def build(conclusion, number=1, name="CI", branch="main"):
    run = {"name": name, "conclusion": conclusion, "head_branch": branch, "head_repository": {"id": 7}}
    return {
        "action": "completed",
        "workflow_run": run | {"html_url": f"https://github.com/org/app/actions/runs/{number}", "id": number},
        "repository": {"id": 7, "full_name": "org/app"},
        "sender": {"login": "ada"},
    }


CI = {"kind": "github", "secret": "ci-hook", "when": {"workflow_run.conclusion": "failure"}}
