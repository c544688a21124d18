"""Counsel's calls and its manifest, checked by TypeScript against the types of Slack's own @slack/web-api."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import counsel
from counsel.chat.slack.manifest import manifest
from counsel.testing import Team, reply, say, until, use

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

PACKAGES = ["@slack/web-api@8.8.0", "@slack/types@3.4.0", "typescript@5.9.3"]
METHOD = re.compile(r'"((?:auth|apps|bots|chat|conversations|files|reactions|user\w+|views)\.[a-zA-Z.]+)"')
HEAD = """\
import type { KnownBlock } from "@slack/types";
import type { WebClient } from "@slack/web-api";
declare const slack: WebClient;
"""


def methods_in_the_source():
    files = (path for path in Path(counsel.__file__).parent.rglob("*.py") if "testing" not in path.parts)
    found = {
        name for path in files if "slack" in str(path.parts[-2:]) for name in METHOD.findall(path.read_text())
    }
    return found - {"files.complete"}  # a prefix


def use_every_call(team):
    slack = team.slack
    slack.add_person("ann", [slack.add_role("devs")])
    alpha, app = team.add("alpha", permissions={"ask": ["Bash(touch *)"]}), team.add_bot("beta")
    slack.leave(alpha.channel, app.id)
    added = team.ctl("add-agent", "beta", "--token-file", "-", stdin=f"{app.token} {app.app_token}")
    assert added.returncode == 0, added.stderr
    alpha.start().model.will(
        use("Bash", command="touch x"), reply("**Done**, see <https://example.org>"), say("")
    )
    asked = alpha.hear("Make a file", files={"notes.txt": b"Notes"})
    card = until(lambda: [post for post in alpha.posts() if "Deny" in post.buttons])[0]
    slack.click(card, "Allow once")
    slack.wait_for("Done")
    alpha.wait_idle()
    form = slack.shortcut(asked, "alpha", "Run a command")
    assert slack.submit(form, {"field": "status"}).text
    alpha.restart()
    team.ctl("doctor", "alpha")
    team.ctl("doctor", "--live", "alpha", "--yes")


def statement(method, arguments):
    """A form has only text, so numbers and switches are read back. `Block` would take any object."""

    def literal(key, value):
        is_encoded = value in ("true", "false") or key in ("limit", "length")
        text = value if is_encoded else json.dumps(value)
        return f"{text} satisfies KnownBlock[]" if key == "blocks" else text

    fields = ", ".join(f"{key}: {literal(key, value)}" for key, value in arguments.items())
    return f"slack.{method}({{{fields}}});"


def test_every_call_and_the_manifest_fit_slacks_types(tmp_path):
    with Team(tmp_path / "team", platform="slack") as team:
        team.slack.front.rate_window = 0
        use_every_call(team)
        calls = team.slack.calls()
    assert methods_in_the_source() == {call.path for call in calls}

    lines = sorted({statement(call.path, call.body) for call in calls})
    lines.append(statement("apps.manifest.create", {"manifest": manifest("alpha")}))
    wrong = statement("conversations.history", {"channel": "C1", "newest": "1"})  # shows that the check bites
    (tmp_path / "calls.ts").write_text("\n".join([HEAD, *lines, "// @ts-expect-error", wrong]))
    install = [
        "npm",
        "install",
        "--prefix",
        tmp_path,
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        *PACKAGES,
    ]
    subprocess.run(install, check=True, capture_output=True)
    options = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"]
    checked = subprocess.run(
        ["node_modules/.bin/tsc", *options, "calls.ts"], cwd=tmp_path, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
