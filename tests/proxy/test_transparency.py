"""Claude Code must ask the same of Anthropic's API with the proxy as without it."""

import http.client
import json
from urllib.parse import urlsplit

import pytest

from counsel.proxy.model import ModelRoute
from counsel.testing.team import DUMMY_KEY
from tests.proxy.servers import OuterProxy, Site

pytestmark = pytest.mark.integration

# These differ between two sessions, or belong to the connection.
OWN_HEADERS = {"accept-encoding", "connection", "content-length", "x-claude-code-session-id"}
# Claude Code leaves these out whenever ANTHROPIC_BASE_URL names another host.
ONLY_AT_ANTHROPICS_ADDRESS = {
    "cyber-verification-status-2026-10-26",
    "mid-conversation-system-clear-at-2026-08-21",
}


def without_the_proxy():
    ModelRoute.variables = lambda _route, _port: {"ANTHROPIC_API_KEY": DUMMY_KEY}


@pytest.mark.usefixtures("at_noon")
def test_the_requests_are_the_same_as_without_the_proxy(team, discord, serve):
    def answer(handler, body):
        model = http.client.HTTPConnection(urlsplit(team.model.url("alpha")).netloc)
        model.request("POST", f"/alpha{handler.path}", body, dict(handler.headers))
        response = model.getresponse()
        handler.send(response.status, response.read(), Content_Type=response.headers["content-type"])

    api = serve(Site(certified_for=["api.anthropic.com"], answer=answer))
    outer = serve(OuterProxy({"api.anthropic.com:443": api.port}))
    authority = str(team.write("hooks/authority.pem", api.authority))
    env = {"ANTHROPIC_BASE_URL": None, "HTTPS_PROXY": outer.url, "NODE_EXTRA_CA_CERTS": authority}
    alpha, seen = team.add("alpha", env=env | {"ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue"}), []
    alpha.configure(sandbox={"read": [authority]})
    for team.prepare in (without_the_proxy, None):
        alpha.start()
        discord.command(alpha.channel, "alpha", "new").acknowledged()
        first = alpha.model.count
        assert alpha.ask("hi").text == "echo: hi"
        seen.append(alpha.model.requests[first])
        spent = alpha.status()["spend"]["today_usd"]
        assert (spent > 0) == (team.prepare is None)
        alpha.stop()

    def comparable(request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        ids = {name for name in headers if name.endswith("-id")}
        body = {key: value for key, value in request.body.items() if key not in ("messages", "metadata")}
        return headers | dict.fromkeys(OWN_HEADERS | ids) | body | {"system": body["system"][1:]}

    direct, proxied = map(comparable, seen)
    betas = [set(request.pop("anthropic-beta").split(",")) for request in (direct, proxied)]
    assert betas[0] - ONLY_AT_ANTHROPICS_ADDRESS == betas[1]
    assert proxied == direct
    assert proxied["x-team"] == "blue" and "ToolSearch" in seen[1].tools
    assert json.dumps(seen[1].body).count("cache_control") == json.dumps(seen[0].body).count("cache_control")
