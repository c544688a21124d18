"""The dashboard from the package, under its own unit and user."""

import re
import socket

import pytest
from playwright.sync_api import expect

from counsel.testing import say, until, use
from tests.system.site import Service
from tests.web.browser import PUBLIC_NAME, chromium, go, press, shows, signed_in
from tests.web.visitor import Visitor

pytestmark = [pytest.mark.system, pytest.mark.timeout(1800)]

PYTHON = "/usr/lib/counsel/bin/python"
CALL = """
import sys, pathlib
from counsel.control import client
try:
    print("answered", client.request(pathlib.Path(sys.argv[1]), sys.argv[2]))
except Exception as error:
    print(error)
"""
FETCH = """
import http.client, sys
for method, path in ("GET", "/"), ("GET", "/needs"), ("GET", "/metrics"), ("POST", "/agents/alpha/answer"):
    connection = http.client.HTTPConnection(sys.argv[1])
    connection.request(method, path, headers={"Origin": f"http://{sys.argv[1]}"})
    print(connection.getresponse().status, end=" ")
"""
NGINX = """
daemon off;
events {{}}
http {{
    server {{
        listen 127.0.0.1:{outer} ssl;
        ssl_certificate /root/tls.crt;
        ssl_certificate_key /root/tls.key;
        location / {{ proxy_pass http://127.0.0.1:{inner}; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def site(new_site):
    with new_site("dashboard") as site:
        site.add("alpha").add_config("permissions: {ask: [Write]}\napproval_wait: 0s")
        site.run("counselctl add-agent alpha --yes --set network.mode=open")  # so that it reaches loopback
        assert site.machine.try_run("systemctl is-active counsel-web").stdout == "inactive\n"
        site.run("echo 'web: {listen: \"127.0.0.1:0\"}' >> /etc/counsel/counsel.yaml")
        site.run("systemctl enable --now counsel-web")
        yield site


@pytest.fixture(scope="module")
def alpha(site):
    return Service(site, "alpha")


def test_an_owner_gets_a_link_in_discord_and_approves_and_the_shell_gets_nothing(site, alpha):
    file = "/var/lib/counsel/agents/alpha/workspace/approved"
    alpha.model.will(use("Write", file_path=file, content="yes"), say("I have asked."))
    alpha.ask("Write it.")
    owner = Visitor(re.search(r"<(.*)>", site.discord.command(alpha.channel, "alpha", "dashboard").text)[1])
    assert file in owner.get("/needs").text

    shell = "counselctl shell alpha --"
    assert site.run(f"{shell} {PYTHON} - 127.0.0.1:{owner.port}", FETCH) == "401 401 401 403"
    for command in ("counselctl web --link", "counselctl web --metrics-token", "cat /var/lib/counsel/web/*"):
        assert site.machine.try_run(f"{shell} sh -c '{command}'").returncode != 0, command
    # The user is refused for who it is, also where no sandbox hides the socket.
    assert (
        "Permission denied"
        in site.machine.try_run("runuser -u counsel-alpha counselctl -- web --link").stdout
    )

    (request,) = alpha.status()["approvals"]
    alpha.model.will(use("Write", file_path=file, content="yes"), say("Written."))
    assert "Allowed once by owner" in owner.act("alpha", "answer", id=request["id"], choice="allow")["said"]
    until(site.machine.path(file).exists)
    assert "answer on alpha" in site.run("journalctl --sync; journalctl -u counsel-web")


def test_its_user_has_no_other_method_of_a_launcher_and_none_of_the_teams_files(site):
    assert site.run("systemctl show --value -p User counsel-web") == "counsel_web"
    as_web = "runuser -u counsel_web --"
    for method in ("call", "reload", "tools", "memory", "ask"):
        assert "Permission denied" in site.run(
            f"{as_web} {PYTHON} - /run/counsel/alpha/control.sock {method}", CALL
        )
    for command in (
        "ls /etc/counsel/credentials",
        "ls /var/lib/counsel/agents/alpha",
        "ls /var/lib/counsel/memory",
        "touch /etc/counsel/counsel.yaml",
    ):
        assert "Permission denied" in site.machine.try_run(f"{as_web} {command}").stdout


def test_sessions_and_the_metrics_token_outlive_a_restart_and_agents_do_not_need_it(site, alpha):
    owner, token = Visitor(site.run("counselctl web --link")), site.run("counselctl web --metrics-token")
    site.run("systemctl stop counsel-web")
    assert alpha.ask("Still there?").text == "echo: Still there?"
    assert 'counsel_up{agent="alpha"} 1.0' in site.run("counselctl metrics")
    site.run("systemctl start counsel-web")
    owner.port = Visitor(site.run("counselctl web --link")).port
    assert {owner.get(path).status for path in ("/", "/memory", "/static/style.css")} == {200}
    assert 'counsel_up{agent="alpha"} 1.0' in owner.get("/metrics", Authorization=f"Bearer {token}").text
    site.run("test -f /usr/share/counsel/etc/prometheus/alerts.yml")


def put_behind_nginx(site):
    """As docs/dashboard.md says."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        inner, outer = one.getsockname()[1], other.getsockname()[1]
    site.run("systemctl mask nginx")  # its own site would take the host's port 80
    site.machine.apt_install("nginx-light openssl")
    site.run(
        f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={PUBLIC_NAME} -keyout tls.key -out tls.crt"
    )
    site.machine.write("/root/nginx.conf", NGINX.format(inner=inner, outer=outer))
    site.run("systemd-run --unit front nginx -c /root/nginx.conf")
    web = f'web: {{listen: "127.0.0.1:{inner}", url: "https://{PUBLIC_NAME}:{outer}"}}'
    site.run(f"sed -i 's|^web:.*|{web}|' /etc/counsel/counsel.yaml; systemctl restart counsel-web")
    until(lambda: site.machine.try_run(f": </dev/tcp/127.0.0.1/{outer}").returncode == 0, "nginx to listen")


def test_a_page_behind_nginx_with_tls_outlives_a_restart_and_has_the_spend_of_a_stopped_agent(site, alpha):
    put_behind_nginx(site)
    link = site.run("counselctl web --link")
    with (
        chromium() as browser,
        signed_in(browser, link, expects_failures=True, ignore_https_errors=True) as page,
    ):
        assert page.url.startswith("https://") and page.context.cookies()[0]["secure"]
        page.locator("#agent-alpha").get_by_role("link", name="alpha", exact=True).click()
        page.get_by_label("Message").fill("Through the proxy")

        site.run("systemctl stop counsel-web")
        shows(page, "The connection is lost")
        press(page, "Send")
        expect(page.locator("#toast")).to_contain_text("The dashboard did not answer.")
        assert "Bad Gateway" not in page.content()

        site.run("systemctl start counsel-web")
        expect(page.locator("#offline")).to_be_hidden()
        press(page, "Send")
        shows(page, "echo: Through the proxy")
        alpha.wait_idle()

        alpha.systemctl("stop")
        shows(page, "alpha is not running")
        go(page, "Spend")
        total = site.run("counselctl cost --days 30 | tail -1").split()[-1].removesuffix(".")
        assert total != "$0.00"
        expect(page.locator(".tile dd").first).to_have_text(total)
        shows(page, "alpha, daily")
        assert page.locator("#unreadable").count() == 0
    alpha.systemctl("start")
