"""Runs a folder's tests on each chat platform. Those on Slack are left to the slow suite."""

import pytest

discord_only = pytest.mark.parametrize("platform_name", ["discord"])
slack_only = pytest.mark.parametrize("platform_name", ["slack"])


@pytest.fixture(params=["discord", pytest.param("slack", marks=pytest.mark.integration)])
def platform_name(request):
    return request.param


def command(team, chat_id, agent, subcommand, **options):
    """Run a subcommand. Slack has no slash commands in a thread, so there it follows a mention."""
    if "-" not in chat_id:
        team.chat.command(chat_id, agent.name, subcommand, **options)
    else:
        given = " ".join(f"{name}:{value}" for name, value in options.items())
        team.chat.say(chat_id, f"{agent.mention} /{subcommand} {given}")
