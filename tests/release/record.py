"""Keeps what this version stores, as a fixture for all later ones: `python -m tests.release.record`."""

import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from counsel import __version__
from counsel.testing import Team, say, until, use
from counsel.testing.team import DUMMY_KEY
from tests.proxy.servers import Site

AGENT_KEYS = {"manage_server": True, "permissions": {"mode": "ask"}, "allow": {"dms": "pairing"}}
SPOOLED_EVENT = "This event is still in the spool"
# These depend on when it is asked, on the config or on the Discord server, and not on what is stored.
_MOVING = {"age_seconds", "next", "today_usd", "month_usd", "savings", "mode", "link"}
_SKILL = "---\nname: {}\ndescription: How to make tea\n---\nSteep it.\n"


def answer(team, question):
    done = team.ctl(*question.split())
    assert done.returncode == 0, done.stderr
    if not question.endswith("--json"):
        return done.stdout
    return json.loads(done.stdout, object_hook=lambda found: {k: found[k] for k in found if k not in _MOVING})


def record_config(team, folder):
    bot, token, key = team.discord.add_bot("alpha"), team.home / "token", team.home / "key"
    team.discord.add_channel("alpha")
    token.write_text(bot.token)
    key.write_text(DUMMY_KEY)
    shutil.rmtree(team.paths.config)
    team.ctl(
        *("add-agent", "alpha", "--yes", "--no-start", "--token-file", token, "--key-file", key),
        *("--api-url", team.discord.api_url, "--gateway-url", team.discord.gateway_url),
        *("--timezone", "Europe/Berlin", "--persona", "researcher", "--model", "sonnet"),
        *("--set", "sandbox.memory=2G", "--set", "cache=1h", "--set", "voice.language=de"),
        *("--set", "permissions.mode=ask", "--set", "budget.daily_usd=5", "--set", "idle_sleep=1h"),
    ).check_returncode()
    team.ctl("allow", "alpha", "--user", team.discord.add_person("member")).check_returncode()
    shutil.copytree(team.paths.config, folder / "etc", ignore=shutil.ignore_patterns("credentials"))


def use_the_network(agent):
    with closing(Site("127.0.0.2")) as site:
        agent.model.will(use("Bash", command=f"curl -sS --proxytunnel {site.url}"), say("Refused."))
        agent.ask("Fetch that page")
    agent.team.ctl("network", agent.name, "--deny", site.address).check_returncode()


def propose_two_skills_and_approve_one(agent):
    discord = agent.team.discord
    for name in ("steep", "brew"):
        agent.call("propose_skill", name=name, why="It is needed daily", text=_SKILL.format(name))
    discord.click(discord.wait_for("name: brew"), "Approve").acknowledged()


def record_state(team, folder):
    discord = team.discord
    discord.add_bot("alpha", permissions=8)
    keys = {"network": {"mode": "listed"}, "permissions": {"mode": "ask", "allow": ["Bash(curl *)"]}}
    alpha, _ = team.add("alpha", **AGENT_KEYS | keys).start(), team.add("beta")
    alpha.reload()
    alpha.model.will(use("Bash", command="touch notes"), say("Made."))
    answered = alpha.hear("Make a file, s'il vous plaît")
    discord.click(discord.wait_for("touch notes"), "Always").acknowledged()
    discord.wait_for("Made.")
    use_the_network(alpha)
    propose_two_skills_and_approve_one(alpha)
    team.ctl("notify", "alpha", "--key", "disk", "The disk is full").check_returncode()
    until(lambda: "echo: The disk is full" in alpha.said(), "the event's report")
    for scope in ("shared", "self", "note"):
        alpha.call("remember", text=f"The café's staging port is 5433 ({scope}).", scope=scope)
    alpha.call("pending_tasks", add="Renew the staging certificate")
    alpha.call("schedule_create", key="backups", prompt="Check the backups", cron="0 9 * * 1-5")
    alpha.call("delegate", to="beta", task="Count the words", deadline="29d")
    for recipe in ("tickets", "standup"):
        team.ctl("registry", "recipe", "alpha", recipe, "--yes").check_returncode()
    stranger = discord.add_person("stranger")
    discord.say(discord.dm("alpha", stranger), "Hello", by=stranger)
    discord.click(discord.wait_for(stranger, alpha.channel), "Approve").acknowledged()
    discord.command(alpha.channel, "alpha", "pause").acknowledged()
    alpha.hear("This one still waits")
    alpha.wait_idle()

    (folder / "registry.yaml").write_text(answer(team, "registry export alpha"))
    questions = [
        *(f"{what} alpha --json" for what in ("queue", "schedules", "approvals", "pairing")),
        *(f"{what} alpha --json" for what in ("tasks", "routes", "network")),
        "skills --json",
        "why disk --json",
        *(f"registry {what} alpha --json" for what in ("list", "audit", "snapshots")),
        "cost alpha --json",
        "memory search staging --json",
        f"why {answered.id} --json",
    ]
    team.paths.agent_file("beta").unlink()
    answers = {question: answer(team, question) for question in questions}
    (folder / "answers.json").write_text(json.dumps({"at": team.now, "answers": answers}, indent=1) + "\n")
    alpha.stop()
    team.ctl("notify", "alpha", SPOOLED_EVENT).check_returncode()
    for kept in (team.paths.team / "skills", team.paths.state / "spool"):
        shutil.copytree(kept, folder / "var" / kept.relative_to(team.paths.state))
    with closing(sqlite3.connect(alpha.dirs.database)) as database:
        database.execute("VACUUM INTO ?", [str(folder / "state.db")])
    bundle = [
        "git",
        "-C",
        team.paths.memory,
        "bundle",
        "create",
        "--quiet",
        folder / "memory.bundle",
        "--all",
    ]
    subprocess.run(bundle, check=True)


if __name__ == "__main__":
    (target := Path(__file__).with_name(__version__).resolve()).mkdir()
    for record in (record_config, record_state):
        with tempfile.TemporaryDirectory() as home, Team(Path(home), timezone="UTC") as scratch:
            record(scratch, target)
