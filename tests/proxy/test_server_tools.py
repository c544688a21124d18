import json
import shlex

import pytest

from counsel.proxy import server_tools
from counsel.testing import say, use

SEARCH = {"model": "claude-haiku-4-5", "tools": [{"type": "web_search_20250305", "name": "web_search"}]}


@pytest.mark.parametrize(
    ("rules", "body", "is_refused"),
    [
        (["WebSearch"], json.dumps(SEARCH), True),
        (["Web*"], json.dumps(SEARCH).replace("web_s", "web\\u005fs"), True),
        (["WebSearch"], json.dumps(SEARCH)[:-1] + ', "tools": []}', True),
        (["WebSearch"], "not JSON", True),
        (["WebFetch(domain:example.com)"], json.dumps(SEARCH).replace("search", "fetch"), True),
        (["WebFetch"], json.dumps(SEARCH), False),
    ],
)
def test_which_requests_are_refused(rules, body, is_refused):
    assert bool(server_tools.refusal(body.encode(), server_tools.denied_by(rules))) == is_refused


def test_a_script_cannot_ask_the_api_for_a_denied_tool(team):
    alpha = team.add("alpha", network={"mode": "listed"}, permissions={"deny": ["WebSearch"]}).start()
    ask = 'curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '
    alpha.model.will(use("Bash", command=ask + shlex.quote(json.dumps(SEARCH))), say("Tried."))
    alpha.ask("Search")
    assert "`permissions.deny` names WebSearch" in alpha.model.requests[-1].results[0]
