import pytest

from tests.platforms import platform_name  # noqa: F401
from tests.privacy.company import Company


@pytest.fixture
def co(team):
    return Company.found(team)
