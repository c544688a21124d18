"""`counselctl demo`, as a process of its own."""

import os
import pty
import re
import select
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from counsel.ctl.demo.wording import TOUR
from counsel.testing import ScriptedModel, until
from counsel.testing.processes import BIN, descendants, is_alive

DEMO = [BIN / "counselctl", "demo"]


@pytest.fixture
def env(tmp_path):
    return {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}


def processes_using(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process] * (str(folder).encode() in (process / "environ").read_bytes())
    return found


def test_piped_lines_show_memory_a_hand_off_and_an_approval_and_nothing_is_left(tmp_path, env):
    lines = [*TOUR[:4], "7", *TOUR[4:], "fix it'; touch x #", "no", "/stauts", "x" * 2001, "\x1b[2J[red]soup"]
    run = subprocess.run(
        [*DEMO, "--svg", tmp_path / "chat.svg"],
        input="\r\n".join(lines).encode() + b"\xff",
        env=env,
        capture_output=True,
    )
    shown = " ".join(run.stdout.decode().split())
    expected = [
        "The model is scripted",
        "Watch them in the dashboard",
        "/login#",
        "lead Hello!",
        "engineer From our memory: we ship on Fridays (saved by lead)",
        "Task for @engineer",
        "[1] Allow once [2] Always [3] Deny",
        "There is no button 7",
        "Allowed once by @owner",
        "The engineer is done, and reports: │ Size Used Avail",
        "Noted: my salary review is on Monday",
        "ivan in DM with lead",
        "Our memory has nothing on “salary review”",
        "The goal demo is met",
        "engineer is idle",
        "Denied by @owner",
        "came back as declined",
        "Did you mean status?",
        "Discord takes 2000 characters",
        "lead I got “[red]soup",
    ]
    assert re.search(".*".join(map(re.escape, expected)), shown), shown
    assert (run.returncode, run.stderr, "\x1b" in shown) == (0, b"", False)
    assert ([path.name for path in tmp_path.iterdir()], processes_using(tmp_path)) == (["chat.svg"], [])
    assert "Fridays" in "".join(ElementTree.parse(tmp_path / "chat.svg").getroot().itertext())


def test_live_on_a_terminal_uses_the_key_and_its_agents_end_even_at_kill_9(env):
    ours, theirs = pty.openpty()
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4096))
        return text.encode() in shown

    with closing(ScriptedModel()) as model:
        env |= {"TERM": "xterm", "ANTHROPIC_API_KEY": "a-key", "ANTHROPIC_BASE_URL": model.url("api")}
        demo = subprocess.Popen([*DEMO, "--live"], env=env, stdin=theirs, stdout=theirs, stderr=theirs)
        try:
            until(lambda: shows("#lead › "))
            os.write(ours, b"\n")  # takes the suggestion
            until(lambda: shows("echo: hello"))
            started = descendants(demo.pid)
        finally:
            demo.kill()
            demo.wait()
        assert (shows("The model is live"), shows("scripted")) == (True, False)
        assert model["api"].requests[0].headers["x-api-key"] == "a-key"
    assert "claude" in started.values()
    until(lambda: not any(map(is_alive, started)))
    os.close(ours)
    os.close(theirs)


@pytest.mark.integration
def test_on_slack_it_answers_in_threads_and_hands_off_a_task(env):
    lines = "\n".join([TOUR[0], "> what did I say?", *TOUR[1:]])
    run = subprocess.run([*DEMO, "--slack"], input=lines, env=env, capture_output=True, text=True, check=True)
    shown = " ".join(run.stdout.split())
    expected = [
        "Slack is a local stand-in",
        "── a thread in #lead ── lead Hello!",
        "My session has these from you: • hello",
        "engineer From our memory: we ship on Fridays",
        "Allowed once by @owner",
        "The engineer is done, and reports: │ Size Used Avail",
    ]
    assert [text for text in expected if text not in shown] == []
