import os
import re
import subprocess

import pytest

from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.setup.repository import Remote
from counsel.testing import reply, use

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")

# Stands in for the way to a git host, which lets in only the keys that it knows.
SSH = """#!/bin/sh
[ "$1" = -G ] && exit 0
for word; do [ "$last" = -i ] && key=$word; last=$word; done
grep -sqF "$(ssh-keygen -y -f "$key")" {host}/keys || {{ echo Permission denied >&2; exit 255; }}
cd {host} && exec sh -c "$last"
"""


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "host/app.git"
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch=main")
    git(folder, "commit", "--allow-empty", "--message=Begin")
    return folder


def test_with_its_deploy_key_the_agent_gets_a_checkout_and_pushes(team, ctl, app):
    # Behind the proxy, Counsel's own ssh would come before the one that stands in for the git host.
    alpha = team.add("alpha", sandbox={"write": [str(app.parent)]}, network={"mode": "open"})
    url = "git@git.invalid:app.git"
    host.prepare_agent(team.paths, "alpha")
    (ssh := alpha.dirs.home / ".local/bin/ssh").parent.mkdir(parents=True)
    ssh.write_text(SSH.format(host=app.parent))
    ssh.chmod(0o700)
    code, said = ctl("add-repo", "alpha", url)
    assert code == 1 and "Add the deploy key" in said and not (alpha.dirs.workspace / "app").exists()
    (app.parent / "keys").write_text(re.search(r"ssh-ed25519 .*", said)[0])
    assert ctl("add-repo", "alpha", url)[0] == 0

    work = "cd app && git commit --allow-empty -m Work && git push origin HEAD:work"
    alpha.start().model.will(use("Bash", command=work), reply("Pushed."))
    alpha.ask("work")
    assert git(app, "log", "-1", "--format=%an: %s", "work") == "alpha: Work\n"
    assert f"`app/` is your checkout of {url}" in alpha.model.requests[0].system


def test_a_second_run_changes_nothing_and_another_repository_needs_another_folder(team, ctl, app, snapshot):
    team.add("alpha")
    git(app, "branch", "next")
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "nobody", app], check=True)  # as it is for an agent's user
    assert ctl("add-repo", "alpha", app, "--branch", "next")[0] == 0
    assert git(team.paths.agent("alpha").workspace / "app", "branch", "--show-current") == "next\n"
    first = snapshot()
    assert ctl("add-repo", "alpha", app)[0] == 0
    assert "another app already" in ctl("add-repo", "alpha", "git@git.invalid:app.git")[1]
    assert "cannot name a folder" in ctl("add-repo", "alpha", app, "--folder", "../home")[1]
    assert snapshot() == first


def test_a_page_address_pushes_over_ssh_where_the_deploy_key_works():
    remote = Remote.parse(" https://github.com/org/app/ ")
    assert (remote.push_url, remote.key_page) == (
        "git@github.com:org/app.git",
        "https://github.com/org/app/settings/keys",
    )


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("https://me:hunter22@example.org/app.git", "holds a login"),
        ("ftp://example.org/app.git", "not a git address"),
        ("ext::sh -c id", "No repository is there"),
        ("github.com/org/app", "No repository is there"),
        ("/usr", "No repository is there"),
    ],
)
def test_what_is_no_git_address_is_refused(address, cause):
    with pytest.raises(CounselError, match=cause):
        Remote.parse(address)
