import json
import os
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from counsel.config.load import load_config
from counsel.config.paths import shipped
from counsel.core.errors import CounselError
from counsel.features.sandbox.own_tools import check
from counsel.testing import say, until, use

TOKEN = "3f2b8c1e-7a4d-4e9b-b1c6-5d0a9e8f7c21"
HEAD = "from counsel import Context, ToolError, tool\n"
GREET = HEAD + '@tool\ndef greet(name: str) -> str:\n    """Greet."""\n    return "hello " + name\n'
KIT = f'''{HEAD}
import asyncio, dataclasses, datetime, sys, threading, time
from typing import Annotated
from pydantic import Field

@dataclasses.dataclass
class Slot:
    day: datetime.date
    seats: int = 1

@tool(always_load=True)
async def book(slot: Slot, note: Annotated[str, Field(description="For the host")] = "") -> Slot:
    """Book a slot."""
    return slot

@tool
async def announce(text: str, context: Context, chat_id: str | None = None) -> None:
    """Post."""
    context.post(text, chat_id=chat_id, files={{"key.txt": context.secret("key").encode()}})

@tool
async def fail(how: str, context: Context) -> str:
    """Fail."""
    if how == "exit":
        sys.exit(3)
    if how == "cancel":
        raise asyncio.CancelledError
    if how == "kindly":
        raise ToolError("Not today.")
    raise ValueError(context.secret(how))

@tool(timeout=0.05)
def hang() -> None:
    """Never return."""
    threading.Event().wait()

@tool(timeout=0.05)
async def dawdle() -> None:
    """Wait."""
    await asyncio.Event().wait()

@tool(timeout=0.05)
async def block() -> None:
    """Never yield to the loop."""
    time.sleep(1000)
'''


@pytest.fixture
def deploy_service():
    versions = {"api": "1.4.2"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"version": versions[self.path.split("/")[-1]]}).encode())

        def do_PUT(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            versions[self.path.split("/")[-1]] = body["version"]
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_example_uses_a_secret_that_the_shell_cannot_read(team, discord, deploy_service):
    team.write("tools/deploy.py", (shipped("etc") / "tools/deploy.py").read_text())
    team.write("tools/greet.py", GREET)
    guest = discord.add_person("guest")
    rules = {"deny": ["mcp__counsel__greet"]}
    alpha = team.add("alpha", tools=["deploy", "greet.py"], allow={"users": [guest]}, permissions=rules)
    alpha.set_secret("deploy-url", deploy_service)
    alpha.set_secret("deploy-token", TOKEN)
    look = f"cat {team.paths.credentials}/agents/alpha/deploy-token; env; cat {alpha.dirs.session}/*/*"
    alpha.start().model.will(
        use("deploy_status", service="api"),
        use("Bash", command=look),
        use("deploy", service="api", version="1.5.0"),
        use("greet", name="you"),
        say("deployed"),
    )
    alpha.ask("deploy")

    status, shell, deployed, denied = (request.results[0] for request in alpha.model.requests[1:])
    assert status.startswith("api runs 1.4.2")
    assert "Permission denied" in shell
    assert deployed.startswith("api now runs 1.5.0")
    assert "hello you" not in denied
    assert TOKEN not in alpha.model.requests[-1].text
    assert alpha.said() == ["Deploying api 1.5.0…", "deployed"]

    alpha.model.will(use("deploy", service="api", version="6.6.6"), say("no"))
    alpha.ask("deploy for me", by=guest)
    assert "Only an owner" in alpha.model.requests[-1].results[0]
    assert alpha.call("deploy_status", service="api") == "api runs 1.5.0"


def test_an_owner_who_writes_last_lends_no_standing_to_another_persons_message(team, discord):
    team.write("tools/deploy.py", (shipped("etc") / "tools/deploy.py").read_text())
    guest = discord.add_person("guest")
    alpha = team.add("alpha", tools="deploy", allow={"users": [guest]}).start()
    alpha.control("pause", by="ann")
    alpha.hear("deploy for me", by=guest)
    alpha.hear("Good morning")
    until(lambda: alpha.status()["queue"] == 2)
    alpha.model.will(use("deploy", service="api", version="6.6.6"), say("Refused."))
    alpha.control("unpause")
    discord.wait_for("Refused.")
    assert len(alpha.model.requests[0].envelopes) == 2
    assert "Only an owner" in alpha.model.requests[-1].results[0]


def test_types_make_the_schema_and_every_failure_is_a_tool_error(team):
    team.write("tools/kit.py", KIT)
    alpha = team.add("alpha", tools="kit")
    alpha.set_secret("key", TOKEN)
    alpha.start()

    book = next(tool for tool in alpha.control("tools") if tool["name"] == "book")
    assert (book["description"], book["everyday"], book["schema"]["required"]) == (
        "Book a slot.",
        True,
        ["slot"],
    )
    assert book["schema"]["properties"]["note"]["description"] == "For the host"
    assert json.loads(alpha.call("book", slot={"day": "2027-01-02"})) == {"day": "2027-01-02", "seats": 1}
    assert alpha.call("announce", text="news") == "done"
    assert until(alpha.posts)[0].files == {"key.txt": b"[secret]"}

    for tool, arguments, error in [
        ("book", {"slot": {"day": "soon"}}, "Invalid arguments for book. slot.day"),
        ("announce", {"text": "x", "chat_id": "general"}, "not a chat id"),
        ("fail", {"how": "exit"}, r"tools/kit.py:\d+: SystemExit: 3"),
        ("fail", {"how": "cancel"}, "cancelled by its own code"),
        ("fail", {"how": "kindly"}, r"^Not today\.$"),
        ("fail", {"how": "key"}, r"ValueError: \[secret\]"),
        ("fail", {"how": "other-key"}, "No secret is called other-key"),
        *[("hang", {}, "timed out after 0.05 s")] * 16,
        ("hang", {}, "16 calls of hang are still running"),
        ("dawdle", {}, "timed out"),
        ("block", {}, "timed out"),
    ]:
        with pytest.raises(CounselError, match=error):
            alpha.call(tool, **arguments)
    assert alpha.call("reply", chat_id=alpha.channel, text="still here").startswith("sent")
    assert TOKEN not in alpha.log
    assert alpha.stop() == 0


def test_a_reload_takes_a_changed_file_and_keeps_the_old_tools_if_it_is_broken(team, discord):
    team.write("tools/greet.py", GREET)
    alpha = team.add("alpha", tools=["greet"]).start()
    team.write("tools/greet.py", GREET.replace("hello", "howdy"))
    alpha.reload()
    assert alpha.call("greet", name="you") == "howdy you"

    team.write("tools/greet.py", GREET + "oops(\n")
    with pytest.raises(CounselError, match=r"tools/greet\.py:6: SyntaxError"):
        alpha.reload()
    assert alpha.call("greet", name="you") == "howdy you"
    discord.wait_for("tools/greet.py:6")

    team.write("tools/greet.py", GREET.replace("greet", "reply"))
    alpha.reload()
    assert alpha.status()["problems"] == ["tools/greet.py:2: Counsel has a tool reply already. Rename yours."]
    assert alpha.call("reply", chat_id=alpha.channel, text="built in").startswith("sent")
    with pytest.raises(CounselError, match="no tool greet"):
        alpha.call("greet", name="you")


def test_check_names_the_line_of_each_fault(team):
    doc = '\n    """Doc."""\n'
    files = {
        "imports": (HEAD + "import no_such_module", ":2: ModuleNotFoundError"),
        "exits": (HEAD + "\nraise SystemExit(1)", ":3: SystemExit"),
        "empty": ("", ":1: has no tool"),
        "binary": ("\0\0", ":1: "),
        "bare": (HEAD + "@tool\ndef f(x: int): pass", ":2: f has no docstring"),
        "untyped": (HEAD + "@tool\ndef f(x):" + doc, ":2: f has no type for `x`"),
        "starred": (HEAD + "@tool\ndef f(*x: int):" + doc, ":2: f cannot be given `x` by name"),
        "odd": (HEAD + "import socket\n@tool\ndef f(x: socket.socket):" + doc, ":3: f has a type that JSON"),
        "yields": (HEAD + "@tool\ndef f():" + doc + "    yield", ":2: f yields"),
        "named": (HEAD + "@tool('x')\ndef f():" + doc, ":2: TypeError: @tool takes only"),
        "twin": (GREET, ":2: tools/greet.py:2 has a tool greet too"),
    }
    for name, (source, _) in files.items():
        team.write(f"tools/{name}.py", source)
    # As Windows editors save it.
    team.write("tools/greet.py", "\ufefffrom __future__ import annotations; " + GREET.replace("\n", "\r\n"))
    team.add("alpha", tools=["greet", *files, "gret"])

    *problems, missing = check(load_config(team.paths, "alpha"))
    for problem, (name, (_, expected)) in zip(problems, files.items(), strict=True):
        assert problem.startswith(f"tools/{name}.py{expected}")
    assert missing.startswith("agents/alpha.yaml:")
    assert missing.endswith("Did you mean greet?")
    assert "__pycache__" not in os.listdir(team.paths.config / "tools")


@pytest.mark.parametrize("page", ["extending.md", "testing.md"])
def test_the_tests_that_the_docs_show_pass(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[4] / "docs" / page).read_text()
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools").mkdir()
    for name, source in files.items():
        Path(name).write_text(source)

    [test_file] = tmp_path.glob("test_*.py")
    [test] = (value for name, value in runpy.run_path(str(test_file)).items() if name.startswith("test_"))
    test(tmp_path / "team")


def test_a_result_over_the_limit_is_refused(team):
    source = 'from counsel import tool\n@tool\ndef dump() -> list[str]:\n    """Much."""\n'
    source += '    return ["x" * 10**6] * 100\n'
    team.write("tools/dump.py", source)
    with pytest.raises(CounselError, match="over the limit of 1,000,000 characters"):
        team.add("alpha", tools=["dump.py"]).start().call("dump")
