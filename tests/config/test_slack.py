"""The config of a team on Slack."""

import pytest

from counsel.config.load import load_config
from counsel.config.values import parse_id
from counsel.core.errors import ConfigError
from counsel.testing import Team


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("<#C01AB2CD3EF|general>", "C01AB2CD3EF"),
        ("<!subteam^S01AB2CD3EF>", "S01AB2CD3EF"),
        ("https://acme.slack.com/archives/C01AB2CD3EF/p1798761600000100?cid=C01AB2CD3EF", "C01AB2CD3EF"),
        ("https://app.slack.com/client/T01AB2CD3EF/C01AB2CD3EF", "C01AB2CD3EF"),
    ],
)
def test_an_id_may_be_pasted_as_a_mention_or_a_link(written, expected):
    assert parse_id(written, platform="slack") == expected


def test_what_belongs_to_discord_is_refused_with_the_reason(tmp_path):
    with Team(tmp_path, platform="slack") as team:
        alpha = team.add("alpha", manage_server=True, images={"provider": "midjourney"})
        alpha.set_secret("slack-app-token", alpha.bot.token)
        with pytest.raises(ConfigError) as refusal:
            load_config(team.paths, "alpha")
        for advice in (
            "builds Discord's channels",
            "Midjourney's bot is only on Discord",
            "begins with xapp-",
        ):
            assert advice in str(refusal.value)
        alpha.configure(allow={"users": ["900000000000000102"]})
        with pytest.raises(ConfigError, match="not a Slack id"):
            load_config(team.paths, "alpha")
