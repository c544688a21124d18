import pytest

from tests.privacy.company import Company


@pytest.fixture
def co(team):
    return Company.found(team)
