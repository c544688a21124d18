import pytest

from counsel.config.keys.events import Followed
from counsel.ctl.setup.following import token_variable


@pytest.mark.parametrize(
    ("host", "kind", "variable"),
    [
        ("github.com", "github", "GH_TOKEN"),
        ("git.example.com", "github", "GH_ENTERPRISE_TOKEN"),
        ("git.example.com", "gitea", "GITEA_TOKEN"),
    ],
)
def test_the_token_is_in_the_variable_that_the_forges_client_reads(host, kind, variable):
    followed = Followed.model_validate({"url": f"https://{host}/org/app", "secret": "token", "kind": kind})
    assert token_variable(followed) == variable
