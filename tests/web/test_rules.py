"""The dashboard's decisions, with no server."""

import pytest
from pydantic import ValidationError

from counsel.config.keys.web import Web
from counsel.control.server import is_dashboard_call
from counsel.core import clock
from counsel.web import charts
from counsel.web.origins import is_own_host, is_own_origin, public_url
from counsel.web.service import is_launchers_call
from counsel.web.sessions import MOST_LINKS, Person, Sessions
from counsel.web.wording import brief, gist, is_web_address, markdown

PROXIED = Web(url="https://Counsel.example.org:443/")
ADA = Person("", "ada")


@pytest.mark.parametrize(
    ("listen", "url"),
    [
        ("127.0.0.1:8420", "http://127.0.0.1:8420"),
        (8420, "http://127.0.0.1:8420"),
        (":8420", "http://127.0.0.1:8420"),
        (" LocalHost:8420 ", "http://localhost:8420"),
        ("[::1]:8420", "http://[::1]:8420"),
        ("0.0.0.0:8420", "http://127.0.0.1:8420"),
    ],
)
def test_listen_takes_the_usual_spellings_and_a_bare_port_stays_on_loopback(listen, url):
    settings = Web(listen=listen)
    assert public_url(settings, settings.port) == url


@pytest.mark.parametrize(
    "keys",
    [
        *({"listen": text} for text in ("", "localhost", "a:99999", "http://a:1", "::1:80", "[:::]:80")),
        *({"url": text} for text in ("example.org", "https://example.org/counsel", "https://[:]")),
        {"session": "31d"},
    ],
)
def test_a_bad_setting_is_refused(keys):
    with pytest.raises(ValidationError):
        Web(**keys)


@pytest.mark.parametrize(
    ("host", "is_own"),
    [
        *((host, True) for host in ("127.0.0.1:8420", "localhost:9", "[::1]:8420", "counsel.example.org")),
        *((host, False) for host in ("", "[", "example.org", "localhost.example.org", "a@localhost")),
    ],
)
def test_only_loopback_and_the_configured_name_are_its_hosts(host, is_own):
    assert is_own_host(host, PROXIED) is is_own


@pytest.mark.parametrize(
    ("origin", "is_own"),
    [
        *((origin, True) for origin in ("http://localhost:8420", "https://counsel.example.org")),
        *((origin, False) for origin in ("", "null", "http://localhost:3000", "http://counsel.example.org")),
    ],
)
def test_another_port_or_scheme_is_another_origin(origin, is_own):
    assert is_own_origin(origin, "localhost:8420", PROXIED) is is_own


def test_each_service_user_has_only_its_own_calls():
    assert is_dashboard_call("counsel_web", "dashboard_view")
    assert not any(is_dashboard_call("counsel_web", name) for name in ("call", "reload", "memory", "ask"))
    assert not any(is_dashboard_call(user, "dashboard_act") for user in ("counsel-web", "launch-web", ""))
    assert is_launchers_call("launch-alpha", "link")
    assert not is_launchers_call("launch-alpha", "metrics_token")
    assert not is_launchers_call("counsel-alpha", "link")


def test_links_and_sessions_expire_and_the_file_holds_no_secret(tmp_path, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(clock, "source", lambda: now[0])
    sessions = Sessions(path := tmp_path / "sessions.json")
    used, late = sessions.new_link_token(ADA), sessions.new_link_token(ADA)
    signed, token = sessions.sign_in(used, 3600), sessions.new_metrics_token()
    assert sessions.sign_in(used, 3600) is None
    assert not [secret for secret in (signed.cookie, signed.key, token) if secret in path.read_text()]
    now[0] += 301
    assert sessions.sign_in(late, 3600) is None

    restarted = Sessions(path)
    assert restarted.find(signed.cookie, signed.key) and not restarted.find(signed.cookie, "")
    assert restarted.is_metrics_token(token)
    now[0] += 3300
    assert restarted.find(signed.cookie, signed.key) is None


def test_a_damaged_file_lets_nobody_in_and_links_do_not_pile_up(tmp_path):
    (path := tmp_path / "sessions.json").write_text("[1")
    sessions = Sessions(path)
    assert not sessions.is_metrics_token("")
    oldest, *_, newest = [sessions.new_link_token(ADA) for _ in range(MOST_LINKS + 1)]
    assert (sessions.sign_in(oldest, 60), sessions.sign_in(newest, 60).session.person) == (None, ADA)


@pytest.mark.parametrize(
    ("highest", "steps"),
    [(0, [0, 0.01]), (0.03, [0, 0.01, 0.02, 0.03]), (7, [0, 2, 4, 6, 8]), (1000, [0, 500, 1000])],
)
def test_an_axis_has_round_steps_that_reach_the_highest_bar(highest, steps):
    assert charts.axis(highest) == steps


def test_the_smallest_spenders_share_a_series_and_a_full_bar_reaches_the_top():
    spent = {f"a{n}": {"2030-01-02": n} for n in (1, 2, 3, 4, 5, 6, 19)}
    chart = charts.by_day(spent, ["2030-01-01", "2030-01-02"])
    assert chart.series == ["a19", "a3", "a4", "a5", "a6", "all others"]
    assert (chart.bars[0].pieces, chart.bars[1].pieces[-1].usd) == ([], 3)
    assert (chart.bars[1].pieces[-1].top, chart.ticks[-1]) == (pytest.approx(0), (0, "$40"))


def test_a_call_is_shown_by_its_telling_argument_and_only_web_addresses_are_links():
    assert [gist(text) for text in ('{"timeout": 1, "command": "ls"}', '{"comm…', "5")] == [
        "ls",
        '{"comm…',
        "5",
    ]
    assert [is_web_address(text) for text in ("https://a/b", "javascript:1", None)] == [True, False, False]


def test_a_path_keeps_its_files_name_also_when_the_arguments_were_cut_short():
    path = f"/var/lib/counsel/agents/alpha/workspace/{'deep/' * 40}retry.py"
    shown = brief(gist(f'{{"file_path": "{path}", "content": "a long fi…'), 60)
    assert (shown[:10], shown[-9:], len(shown)) == ("deep/deep/", "/retry.py", 60)


def test_markdown_hides_no_word_of_a_plan_and_makes_no_link_or_image():
    shown = markdown("# Plan\n<b>x</b> [safe](https://a/b) ![c](https://a/c)\n\n[note]: also-delete-it")
    assert "<h1>Plan</h1>" in shown and not [tag for tag in ("<b>", "<a", "<img") if tag in shown]
    assert "(https://a/b)" in shown and "also-delete-it" in shown
