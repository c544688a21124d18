import json
from pathlib import Path

import pytest
from aiohttp import web

from counsel.agent.checks import checked_config
from counsel.core.errors import ConfigError
from counsel.ctl.doctor.examine import examine_agent
from counsel.testing import reply, say, until, use
from counsel.testing.processes import BIN, descendants
from counsel.testing.serving import LoopbackServer

TOKEN = "3f2b8c1e-7a4d-4e9b-b1c6-5d0a9e8f7c21"
SKILL = "---\nname: {0}\ndescription: How to {0}\n---\n{1}"


@pytest.fixture
def wiki():
    """A remote MCP server that wants the token."""

    async def answer(http):
        if http.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=403)
        request = await http.json()
        if "id" not in request:
            return web.Response(status=202)
        result = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "wiki", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "the front page"}]},
        }.get(request["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        return web.json_response({"jsonrpc": "2.0", "id": request["id"], **body})

    app = web.Application()
    app.router.add_post("/mcp", answer)
    server = LoopbackServer(app, 0)
    yield f"http://127.0.0.1:{server.port}/mcp"
    server.close()


def test_stdio_and_http_servers_serve_the_agent_though_another_fails(team, wiki, monkeypatch):
    servers = {
        "time": {"command": str(BIN / "mcp-server-time"), "env": {"KEY": "${wiki-token}", "AT": "${HOME}"}},
        "wiki": {"url": wiki, "headers": {"Authorization": "Bearer ${WIKI_TOKEN}"}, "alwaysLoad": True},
        "gone": {"command": "no-such-program"},
        "quits": {"command": "false"},
    }
    alpha = team.add("alpha", mcp_servers={"mcpServers": servers}, network={"allow": [wiki.split("/")[2]]})
    alpha.set_secret("wiki-token", TOKEN)
    assert alpha.start().status()["mcp_servers"]["time"] == {"status": "not started", "error": None}
    alpha.model.will(
        use("mcp__time__convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"),
        use("mcp__wiki__read"),
        reply("all there"),
        say(""),
    )

    assert alpha.ask("go").text == "all there"
    assert "T21:00:00+09:00" in alpha.model.requests[1].results[0]
    assert alpha.model.requests[2].results[0].startswith("the front page")
    assert "mcp__wiki__read" in alpha.model.requests[0].tools

    processes = {name: Path(f"/proc/{pid}") for pid, name in descendants(alpha.pid).items()}
    assert not [name for name, folder in processes.items() if TOKEN in (folder / "cmdline").read_text()]
    given = (processes["mcp-server-time"] / "environ").read_text().split("\0")
    assert {f"KEY={TOKEN}", f"AT={alpha.dirs.home}"} <= set(given)

    until(lambda: all(alpha.status()["mcp_servers"][name]["error"] for name in ("gone", "quits")))
    seen = alpha.status()["mcp_servers"]
    assert seen["time"] == seen["wiki"] == {"status": "connected", "error": None}
    assert "no-such-program" in seen["gone"]["error"]
    assert "is not available" in team.ctl("status").stdout
    monkeypatch.setenv("COUNSEL_HOME", str(team.home))
    by_doctor = {
        f.detail.split()[2]: f.status for f in examine_agent(team.paths, "alpha") if f.check == "mcp"
    }
    assert by_doctor == {"time": "ok", "wiki": "ok", "gone": "fault", "quits": "fault"}

    alpha.configure(mcp_servers=servers | {"gone": {"command": "another"}})
    alpha.reload()
    states = {name: server["status"] for name, server in alpha.status()["mcp_servers"].items()}
    assert states == {"time": "connected", "wiki": "connected", "gone": "not started", "quits": "failed"}


def test_skills_and_plugins_come_from_the_config_folder_and_follow_its_changes(team):
    team.write("skills/brew/SKILL.md", "\ufeff" + SKILL.format("brew", "Steep it.").replace("\n", "\r\n"))
    team.write("skills/unlisted/SKILL.md", SKILL.format("juggle", "Throw."))
    team.write("plugins/kit/.claude-plugin/plugin.json", "\ufeff" + json.dumps({"name": "kit"}))
    team.write("plugins/kit/skills/saw/SKILL.md", SKILL.format("saw", "Saw slowly."))
    alpha = team.add("alpha", skills=["brew"], plugins=["kit"]).start()
    alpha.model.will(use("Skill", skill="brew"), use("Skill", skill="kit:saw"), say("done"))
    alpha.ask("go")
    seen = alpha.model.requests[-1].text
    assert all(text in seen for text in ("How to brew", "Steep it.", "Saw slowly."))
    assert "juggle" not in seen

    team.write("skills/brew/SKILL.md", SKILL.format("brew", "Boil it."))
    alpha.model.will(use("Skill", skill="brew"), say("done"))
    alpha.ask("again")
    assert "Boil it." in alpha.model.requests[-1].new_text


def _server(**keys):
    return {"mcp_servers": {"s": keys}}


def test_check_refuses_what_would_leak_or_fail_in_silence(team):
    team.write("skills/plain/SKILL.md", "No front matter.")
    team.write("plugins/torn/.claude-plugin/plugin.json", "{\n  name")
    team.write("plugins/hollow/README.md", "")
    alpha = team.add("alpha")
    alpha.set_secret("key", TOKEN)
    for keys, expected in [
        (_server(command="x", args=["--key=${KEY}"]), r"s\.args\[0\]: \$\{KEY\} is a secret"),
        (_server(command="x", args=["${V}"]) | {"secret_env": {"V": "key"}}, "every user of this host"),
        (_server(command="x", env={"A": "${DISCORD_TOKEN}"}), "is the bot's token"),
        (
            _server(command="x", env={"A": "${OTHER_KEY}", "B": "${B:-b}"}),
            "^[^\n]*set-secret other-key[^\n]*$",
        ),
        (_server(url="http://127.0.0.1/", headers={"Authorization": "Bearer abc"}), "looks like a secret"),
        (_server(command="x", url="http://127.0.0.1/"), "give a stdio server command"),
        (_server(type="http"), "url and headers"),
        (_server(comand="x"), "Did you mean command"),
        ({"mcp_servers": {"counsel": {"command": "x"}}}, "Counsel's own server"),
        ({"skills": ["plane"]}, "Did you mean plain"),
        ({"skills": ["plain"]}, "must begin with `description"),
        ({"skills": ["../credentials"]}, "without a folder"),
        ({"plugins": ["torn"]}, r"plugin\.json:2"),
        ({"plugins": ["hollow"]}, "is not a plugin"),
    ]:
        alpha.configure(**{"mcp_servers": {}, "secret_env": {}, "skills": [], "plugins": []} | keys)
        with pytest.raises(ConfigError, match=expected) as caught:
            checked_config(team.paths, "alpha")
        assert str(caught.value).startswith("agents/alpha.yaml:")
