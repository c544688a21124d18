"""Bedrock's and Foundry's API keys stay with the launcher. Any other cloud account is in the shell."""

import base64
import json
import struct
import zlib
from contextlib import closing

import aiohttp
import pytest
from aiohttp import web

from counsel.testing import Gate, say, until, use
from counsel.testing.serving import LoopbackServer

KEY = "key-of-the-cloud"


def frame(event):
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":event-type", b"chunk"), (b":message-type", b"event"))
    )
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def bedrock(team):
    """Bedrock's address and framing, in front of the scripted model."""

    async def invoke(request):
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return web.json_response({"message": "no"}, status=403)
        body = await request.json() | {"model": request.match_info["model"], "stream": True}
        url, headers = f"{team.model.url('alpha')}/v1/messages", {"authorization": f"Bearer {KEY}"}
        async with aiohttp.request("POST", url, json=body, headers=headers) as answer:
            events = [line[6:] for line in (await answer.read()).splitlines() if line.startswith(b"data: ")]
        response = web.StreamResponse(headers={"Content-Type": "application/vnd.amazon.eventstream"})
        await response.prepare(request)
        frames = b"".join(map(frame, events))
        for start in range(0, len(frames), 100):
            await response.write(frames[start : start + 100])
        return response

    app = web.Application(client_max_size=1 << 25)
    app.router.add_post("/model/{model}/invoke-with-response-stream", invoke)
    with closing(LoopbackServer(app, 0)) as server:
        yield f"http://127.0.0.1:{server.port}"


@pytest.mark.parametrize("cloud", ["BEDROCK", "FOUNDRY"])
def test_a_clouds_key_is_put_in_by_the_proxy_which_books_the_spend(team, bedrock, cloud):
    is_bedrock = cloud == "BEDROCK"
    url = bedrock if is_bedrock else team.model.url("alpha")
    env = {f"CLAUDE_CODE_USE_{cloud}": "1", f"ANTHROPIC_{cloud}_BASE_URL": url, "AWS_REGION": "us-east-1"}
    variable = "AWS_BEARER_TOKEN_BEDROCK" if is_bedrock else "ANTHROPIC_FOUNDRY_API_KEY"
    model = "us.anthropic." * is_bedrock + "claude-sonnet-4-6"
    alpha = team.add("alpha", model=model, env=env, secret_env={variable: "cloud"})
    alpha.set_secret("cloud", KEY)
    look = use("Bash", command="cat /proc/$PPID/environ | tr '\\0' '\\n'; env")
    alpha.start().model.will(look, say("Looked.").using(100_000, 0))
    assert alpha.ask("Look").text == "Looked."
    last = alpha.model.requests[-1]
    assert KEY in str(dict(last.headers)) and "CLAUDE_CODE_USE" in last.results[0] and KEY not in last.text
    assert alpha.status()["spend"]["today_usd"] == pytest.approx(0.3, abs=0.02)


def test_a_pause_ends_a_session_whose_shell_holds_the_credential(team):
    env = {
        "CLAUDE_CODE_USE_FOUNDRY": "1",
        "ANTHROPIC_FOUNDRY_BASE_URL": team.model.url("alpha"),
    }
    alpha = team.add(
        "alpha", env=env, network={"mode": "open"}, secret_env={"ANTHROPIC_FOUNDRY_AUTH_TOKEN": "entra"}
    )
    alpha.set_secret("entra", "token-of-entra")
    alpha.start().model.will(gate := Gate())
    alpha.hear("Work")
    gate.wait()
    alpha.control("pause", by="ann")
    until(lambda: not alpha.claude_pids)
    alpha.control("unpause")
    team.discord.wait_for("echo: Work")
