"""An agent on Slack, from the .deb and under the shipped units."""

import json
import shlex
from contextlib import closing

import pytest

from counsel.chat.slack.manifest import manifest
from counsel.testing import LocalSlack
from counsel.testing.team import DUMMY_KEY
from tests.system.site import Service

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]


class SlackService(Service):
    def __init__(self, site, name):
        self.team, self.name, self.unit = site, name, f"counsel@{name}"
        self.bot, self.model = site.chat.bots[name], site.model[name]
        self.id = self.bot.id
        self.channel = next(chat.id for chat in site.chat.world.channels.values() if chat.name == name)


def test_an_agent_on_slack_answers_keeps_its_tokens_from_the_shell_and_catches_up(new_site):
    with new_site("slack") as site, closing(LocalSlack()) as slack:
        site.chat, slack.front.rate_window = slack, 0.05
        app = slack.add_bot("alpha", joined=False, manifest=manifest("alpha"))
        site.run("umask 077; cat > key", DUMMY_KEY)
        flags = ["--api-url", slack.api_url, "--env", f"ANTHROPIC_BASE_URL={site.model.url('alpha')}"]
        command = (
            f"counselctl add-agent alpha --platform slack --token-file - --key-file key {shlex.join(flags)}"
        )
        site.run(command, f"{app.token}\n{app.app_token}\n")
        alpha = SlackService(site, "alpha").wait_ready()

        asked = alpha.hear("Hello")
        assert slack.wait_for("echo: Hello").chat_id == asked.id  # in a thread under the message
        alpha.wait_idle()  # or this turn would take the next line of the script
        seen = alpha.bash("id -un; env; cat /run/credentials/*/* /etc/counsel/credentials/agents/alpha/*")
        assert "counsel-alpha" in seen.splitlines() and seen.count("Permission denied") == 2
        assert "xoxb-" not in seen and "xapp-" not in seen
        assert "alpha" in slack.command(alpha.channel, "alpha", "status").text
        findings = json.loads(site.run("counselctl doctor alpha --json || true"))
        on_slack = {item["check"]: item["status"] for item in findings}
        assert [on_slack[check] for check in ("token", "scopes", "channels", "events")] == ["ok"] * 4

        alpha.systemctl("stop")
        slack.say(asked.id, "While you were away")
        alpha.systemctl("start")
        slack.wait_for("echo: While you were away", asked.id)
        assert "Hello" in alpha.model.requests[-1].text
        assert app.token not in alpha.journal() and app.app_token not in alpha.journal()
