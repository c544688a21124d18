"""Keys and the network under the real units. Every server is the test's own, on the host's loopback."""

import gzip
import re
from contextlib import closing

import pytest

from counsel.testing.team import DUMMY_KEY
from tests.features.triggers.events.gitea import running_gitea
from tests.proxy.servers import Site as WebSite

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

# Everything that the shell can read of its environment, its processes, and Counsel's and its own files.
READABLE = """
    env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    find /etc/counsel /var/lib/counsel /run /tmp -type f -readable -exec cat {} +
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("proxy") as site:
        site.machine.apt_install("curl")
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return site.add("alpha")


def change(site, alpha, *settings):
    before = alpha.journal().count("Reloaded the config")
    site.run("counselctl add-agent alpha --yes " + " ".join(f"--set '{setting}'" for setting in settings))
    assert alpha.journal().count("Reloaded the config") > before


@pytest.mark.parametrize("mode", ["public", "listed"])
def test_the_shell_reaches_no_server_of_the_host_by_any_route_but_an_allowed_one(site, alpha, mode):
    with closing(WebSite()) as own, closing(WebSite("127.0.0.2")) as unlisted, closing(WebSite()) as allowed:
        assert alpha.control("network")["mode"] == "public"  # as add-agent has written it
        change(site, alpha, f"network.mode={mode}", f'network.allow=["{allowed.address}"]')
        tries = [
            f"curl -sS -m 20 {route} {url}"
            for url in (own.url, f"http://localhost:{own.port}", unlisted.url)
            for route in ("--noproxy '*'", "--noproxy ''", "--noproxy '' --proxytunnel")
        ]
        said = alpha.bash("; ".join([*tries, f"curl -sS {allowed.url}", "echo; ls /sys/class/net"]))
        assert (own.requests, unlisted.requests, len(allowed.requests)) == ([], [], 1), said
        assert said.count("Counsel's proxy refused") == 3
        assert alpha.bash("tail -n +2 /proc/net/route | wc -l") == "0"
        assert alpha.bash("find /run/dbus /run/nscd /run/systemd/resolve -type s 2>/dev/null | wc -l") == "0"


def test_the_shell_pushes_to_gitea_over_https_and_finds_no_secret(site, alpha):
    with running_gitea() as gitea:
        gitea.api("POST", "user/repos", name="app", private=True, auto_init=True)
        token = gitea.add_user("agent", writes="ada/app")
        site.machine.write("/usr/local/share/ca-certificates/gitea.crt", gitea.certificate.read_text())
        site.run("update-ca-certificates")
        site.run(f"counselctl add-repo alpha {gitea.url}/ada/app.git --token-file -", token)
        alpha.wait_ready()
        said = alpha.bash("cd app && git commit --allow-empty -m Work && git push origin HEAD:work; cd ..")
        assert "new branch" in said
        assert gitea.api("GET", "repos/ada/app/git/commits/work")["commit"]["message"] == "Work\n"

    # The search is made out here, since a command that named a secret would put it in the transcript.
    alpha.bash(f"({READABLE}) 2>/dev/null | gzip > /dev/shm/found; mv /dev/shm/found ~/found.gz")
    found = gzip.decompress(site.machine.path("/var/lib/counsel/agents/alpha/home/found.gz").read_bytes())
    assert re.search(rb"ANTHROPIC_API_KEY=counsel-stand-in-", found) and b"=counsel-placeholder-" in found
    assert [secret for secret in (DUMMY_KEY, token, alpha.bot.token) if secret.encode() in found] == []
    assert alpha.model.requests[-1].headers["x-api-key"] == DUMMY_KEY


def test_an_agent_whose_unit_shares_the_hosts_network_does_not_start(site, alpha):
    site.run("mkdir -p /etc/systemd/system/counsel-shell@alpha.service.d")
    site.machine.write(
        "/etc/systemd/system/counsel-shell@alpha.service.d/x.conf", "[Service]\nPrivateNetwork=no\n"
    )
    site.run("systemctl daemon-reload")
    assert site.machine.try_run("systemctl restart counsel@alpha").returncode
    assert "cannot be enforced" in alpha.journal() and alpha.show("ExecMainStatus") == "78"
