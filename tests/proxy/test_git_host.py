"""An agent works with a real Gitea over HTTPS, with a token that it cannot read."""

import shutil

import pytest

from counsel.config.load import load_config
from tests.features.triggers.events.gitea import running_gitea

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]


def test_add_repo_stores_only_a_token_that_works_and_then_git_and_gh_use_it(team, shell, gitea):
    gitea.api("POST", "user/repos", name="app", private=True, auto_init=True)
    token, url = gitea.add_user("agent", writes="ada/app"), f"{gitea.url}/ada/app.git"
    authority = team.write("hooks/gitea.pem", gitea.certificate.read_text())
    team.add("alpha", network={"mode": "listed"}, env={"SSL_CERT_FILE": str(authority)})

    refused = team.ctl("add-repo", "alpha", url, "--token-file", "-", stdin="a-wrong-token")
    assert refused.returncode == 1 and "Check that the token" in refused.stderr
    gitea.api("POST", "user/repos", name="public", auto_init=True)  # which git clones with no token
    public = team.ctl(
        "add-repo", "alpha", f"{gitea.url}/ada/public", "--token-file", "-", stdin="a-wrong-token"
    )
    assert public.returncode == 1 and "Check that the token" in public.stderr
    assert load_config(team.paths, "alpha").agent.network.credentials == ()
    added = team.ctl("add-repo", "alpha", url, "--token-file", "-", stdin=token)
    assert added.returncode == 0, added.stderr

    [credential] = load_config(team.paths, "alpha").agent.network.credentials
    gh = shutil.copy(shutil.which("gh"), team.paths.agent("alpha").home)
    said = shell(f"""
        cd app; head -c 3M /dev/urandom > large; git add .; git commit -qm Work
        git push -q origin HEAD:work 2>/dev/null
        export GH_HOST={credential.host} GH_ENTERPRISE_TOKEN=${credential.variable} GH_NO_UPDATE_NOTIFIER=1
        {gh} api {gitea.url}/api/v1/user -H "Authorization: token $GH_ENTERPRISE_TOKEN" --jq .login
        env | grep -cF {token}; grep -rlF {token} ~ .
    """)
    assert said == "agent\n0"
    assert gitea.api("GET", "repos/ada/app/git/commits/work")["commit"]["message"] == "Work\n"


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as gitea:
        yield gitea
