"""What each release stored opens whole. `record.py` wrote the folders beside this file."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from counsel.agent.checks import checked_config
from counsel.config.paths import Paths
from tests.release.record import AGENT_KEYS, SPOOLED_EVENT, answer

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def as_far_as(old, new):
    """`new`, without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_first_release_is_kept():
    assert RELEASES[0].name == "0.1.0"


@each_release
def test_its_config_means_the_same(release, tmp_path):
    paths = Paths.under(tmp_path)
    shutil.copytree(release / "etc", paths.config)
    config = checked_config(paths, "alpha", with_secrets=False)
    agent = config.agent
    assert (agent.persona, agent.model, agent.permissions.mode) == ("researcher", "sonnet", "ask")
    assert (agent.budget.daily_usd, agent.idle_sleep, str(config.zone)) == (5, 3600, "Europe/Berlin")
    assert (len(config.policy.owners), len(config.policy.users)) == (1, 1)


@each_release
def test_a_launcher_on_its_database_and_memory_gives_the_same_answers(release, team):
    recorded = json.loads((release / "answers.json").read_text())
    team.configure(timezone="UTC")  # as it was recorded
    team.advance(recorded["at"] - team.now)  # or its records would be pruned
    alpha = team.add("alpha", **AGENT_KEYS)
    alpha.dirs.private.mkdir(parents=True)
    shutil.copy(release / "state.db", alpha.dirs.database)
    with closing(sqlite3.connect(alpha.dirs.database)) as database:
        rows = database.execute("SELECT json_extract(wake, '$.user_id') FROM inbox WHERE state = 'waiting'")
        senders = [sender for (sender,) in rows if sender]
        teammates = dict(database.execute("SELECT teammate, teammate_id FROM delegations"))
    # This Discord's owner has another id, and what an unlisted person sent is dropped.
    alpha.configure(allow=AGENT_KEYS["allow"] | {"users": senders}, teammates=teammates)
    subprocess.run(["git", "clone", "--quiet", release / "memory.bundle", team.paths.memory], check=True)
    if (release / "var/team").exists():
        shutil.copytree(release / "var/team", team.paths.team)
    alpha.start()

    for question, old in recorded["answers"].items():
        assert as_far_as(old, answer(team, question)) == old, question
    assert [task["task"] for task in alpha.status()["tasks"]] == ["Count the words"]
    assert "Renew the staging certificate" in alpha.call("pending_tasks")
    with closing(sqlite3.connect(alpha.dirs.database)) as database:
        assert not database.execute("PRAGMA foreign_key_check").fetchall()


@each_release
def test_its_registry_export_imports_and_exports_the_same(release, team):
    team.add("alpha", **AGENT_KEYS).start()
    done = team.ctl("registry", "import", "alpha", str(release / "registry.yaml"), "--yes")
    assert done.returncode == 0, done.stderr
    old = yaml.safe_load((release / "registry.yaml").read_text())
    assert as_far_as(old, yaml.safe_load(answer(team, "registry export alpha"))) == old


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_an_event_in_its_spool_reaches_the_model(release, team):
    shutil.copytree(release / "var/spool", team.paths.state / "spool")
    alpha = team.add("alpha", event_gather="0s").start()
    [envelope] = alpha.model.wait_for(SPOOLED_EVENT).envelopes
    assert envelope["untrusted"] == "true"
