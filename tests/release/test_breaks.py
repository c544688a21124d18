"""`doctor` finds each break that the changelog lists, in what 0.2.0 has stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import yaml

from counsel.config.load import load_config
from counsel.ctl.doctor import upgrade

RELEASE = Path(__file__).with_name("0.2.0")
ID = "900000000000000050"
KEYS = {
    "watch": [{"channel": ID, "senders": [ID]}],
    "permissions": {"defaultMode": "acceptEdits"},
    "secret_env": {"AWS_BEARER_TOKEN_BEDROCK": "bedrock"},
    "teammates": {"far": ID},
    "max_awake_threads": 3,
    "follow": {"app": {"url": "https://github.com/org/app", "secret": "forge"}},
    "webhooks": {"hub": {"kind": "github", "secret": "hook", "powers": "full"}},
    "allow": {"users": [ID]},
    "persona": "mine",
}
FOUND = (
    *("an owner's DM", "NO_REPLY: backups", "triggers/greet", "stop` now ends only"),
    *("saved with Always", "after 30 days", "`network.mode`"),
    *("`powers: report`", "defaultMode", "placeholder", "0.1.0: far", "each thread", "max_awake_threads"),
    *("waits for an approver", "quotes a stranger", "each other's work", "`chat_kind`"),
)


def agent_of_the_release(team):
    team.advance(json.loads((RELEASE / "answers.json").read_text())["at"] - team.now)
    alpha = team.add("alpha")
    alpha.dirs.private.mkdir(parents=True)
    shutil.copy(RELEASE / "state.db", alpha.dirs.database)
    return alpha


def test_each_break_is_found_before_the_first_start(team):
    alpha = agent_of_the_release(team)
    team.write("personas/mine.md", "Be brief where chat_kind is dm.")
    written = {"bot_id": alpha.id, "home_channel": alpha.channel, **KEYS}
    team.write("agents/alpha.yaml", yaml.safe_dump(written))
    with closing(sqlite3.connect(alpha.dirs.database)) as db, db:
        in_dm = "json_set(wake, '$.meta.chat', 'DM', '$.user_id', ?)"
        db.execute(f"UPDATE inbox SET wake = {in_dm} WHERE deliveries", [team.discord.owner])
        db.execute("UPDATE turns SET outcome = 'stopped' WHERE id = 1")
        trigger = json.dumps({"event": "message", "match": "hello"})
        db.execute("INSERT INTO registry_entries VALUES ('triggers/greet', ?, 1, '[]', 0)", [trigger])
    findings = list(upgrade.examine(load_config(team.paths, "alpha", with_secrets=False)))
    assert len(findings) == len(FOUND)
    assert all(words in finding.detail for words, finding in zip(FOUND, findings, strict=True))
    assert f"`team_chats: [{team.discord.owner}]`" in findings[0].fix


def test_doctor_tells_an_upgraded_agent_of_them_and_not_a_new_one(team):
    alpha, beta = agent_of_the_release(team), team.add("beta")
    alpha.configure(network={"mode": "open"})
    team.start()
    beta.ask("Hello")
    findings = json.loads(team.ctl("doctor", "--json").stdout)
    told = [(finding["agent"], finding["detail"]) for finding in findings if finding["check"] == "upgrade"]
    assert [agent for agent, _ in told] == ["alpha"] * 4, told
    assert "NO_REPLY: backups" in told[0][1] and "each thread" in told[-1][1]
