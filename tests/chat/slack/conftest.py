import pytest


@pytest.fixture
def platform_name():
    return "slack"


@pytest.fixture
def slack(team):
    return team.slack
