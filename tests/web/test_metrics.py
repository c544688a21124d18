"""The metrics, with the real promtool and Prometheus."""

import json
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from counsel.config.paths import shipped
from counsel.testing import Gate, until
from tests.web.visitor import Visitor

pytestmark = pytest.mark.integration


def samples(text):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def promtool(*arguments, stdin=""):
    done = subprocess.run(["promtool", *arguments], input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alert_rules_fire_when_they_should():
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


def test_the_metrics_count_across_a_crash_and_hold_nobodys_text(team, discord):
    alpha = team.add("alpha", budget={"daily_usd": 5}).start()
    team.add("beta")
    discord.say(alpha.channel, f"{alpha.mention} let me in", by=discord.add_person("mallory"))
    alpha.ask("a confidential matter")
    alpha.model.will(gate := Gate())
    alpha.hear("another")
    gate.wait()
    alpha.control("pause", by="a test")
    alpha.kill()
    alpha.start().wait_idle()

    used = alpha.control("disk")["used_bytes"]
    text = team.ctl("metrics").stdout
    promtool("check", "metrics", stdin=text)
    found = samples(text)
    expected = {
        ("counsel_up", "alpha"): 1,
        ("counsel_up", "beta"): 0,
        ("counsel_disk_used_bytes", "alpha"): used,
        ("counsel_turns_total", "alpha", "person", "done"): 1,
        ("counsel_turns_total", "alpha", "person", "cut off"): 1,
        ("counsel_turns_total", "alpha", "event", "failed"): 0,
        ("counsel_turn_duration_seconds_count", "alpha"): 1,
        ("counsel_wakes_total", "alpha", "person", "done"): 1,
        ("counsel_refusals_total", "alpha", "message"): 1,
        ("counsel_queue_depth", "alpha"): 1,
        ("counsel_held", "alpha", "pause and halt"): 1,
        ("counsel_budget_limit_usd", "alpha", "daily", "agent"): 5,
    }
    assert {key: found.get(key) for key in expected} == expected
    spent = found["counsel_spend_today_usd", "alpha"]
    assert found["counsel_spend_usd_total", "alpha", "person"] == pytest.approx(spent) and spent > 0
    booked = sum(row["tokens"] for row in alpha.control("usage") if row["kind"] == "output")
    assert found["counsel_tokens_total", "alpha", "output"] == booked > 0
    assert not [word for word in ("confidential", "mallory", alpha.channel) if word in text]


def test_prometheus_scrapes_with_the_newest_token_only(team, dashboard, alpha, tmp_path):
    old, scraper = dashboard.control("metrics_token"), Visitor(dashboard.url)
    (token := tmp_path / "token").write_text(team.ctl("web", "--metrics-token").stdout)
    assert scraper.get("/metrics", Authorization=f"Bearer {old}").status == 401
    assert scraper.get("/", Authorization=f"Bearer {token.read_text().strip()}").status == 401
    job = {
        "job_name": "counsel",
        "scrape_interval": "1s",
        "authorization": {"credentials_file": str(token)},
        "static_configs": [{"targets": [f"127.0.0.1:{scraper.port}"]}],
    }
    rules = [str(shipped("etc") / "prometheus/alerts.yml")]
    (config := tmp_path / "prometheus.yml").write_text(
        yaml.safe_dump({"scrape_configs": [job], "rule_files": rules})
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def scraped():
        with suppress(ConnectionError, ValueError):
            answer = Visitor(f"http://{address}").get("/api/v1/query?query=counsel_healthy")
            return json.loads(answer.text)["data"]["result"]

    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"]
    with subprocess.Popen([*command, f"--storage.tsdb.path={tmp_path}/data"]) as prometheus:
        try:
            (series,) = until(scraped)
        finally:
            prometheus.terminate()
    assert (series["metric"]["agent"], series["value"][1]) == ("alpha", "1")
