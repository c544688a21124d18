"""Saves a picture of every page, for a made-up team with real launchers and the scripted model.

    .venv/bin/python -m tests.web.pictures FOLDER

Its team-desktop-light.png is docs/dashboard.png.
"""

import random
import sys
import tempfile
from datetime import date
from pathlib import Path

from counsel.core import costs
from counsel.runtime.board import Board
from counsel.testing import Gate, Team, say, use
from counsel.testing.dashboard import Dashboard
from tests.web.browser import DESKTOP, PHONE, chromium, signed_in, visit

DAILY_USD = {"lead": 2.0, "engineer": 6.0, "reviewer": 2.5, "operator": 1.2}
PAGES = (
    "",
    "needs",
    "agents/engineer",
    "tasks",
    "goals",
    "spend",
    "people",
    "record",
    "memory",
    "automation",
)
CODE = "def backoff(attempt):\n    return 2 ** attempt\n"


def add_agents(team):
    chance = random.Random(4)
    team.paths.team.mkdir(parents=True)
    for name, usd in DAILY_USD.items():
        keys = {"model": "opus" if name == "lead" else "sonnet", "approval_wait": "0s"}
        keys["permissions"] = {"ask": ["Bash(git push *)", "Bash(systemctl *)"]}
        team.add(name, persona=name, budget={"daily_usd": 10} if name == "engineer" else {}, **keys)
        rows = [
            {
                "day": day,
                "cause": cause,
                "asker": team.discord.owner,
                "usd": usd * share * chance.uniform(0.3, 1.5),
                "turns": 9,
            }
            for day in costs.last_days(date.today(), 30)
            for cause, share in (("person", 0.55), ("bot", 0.3), ("schedule", 0.15))
        ]
        Board(team.paths).publish_days(name, rows)


def play_a_day(team):
    lead, engineer, reviewer, operator = team.agents.values()
    lead.call("schedule_create", key="standup", cron="0 9 * * 1-5", prompt="Summarise yesterday's work.")
    operator.call("schedule_create", key="disks", every="6h", prompt="Check the disks and the backups.")
    workspace = engineer.dirs.workspace
    (workspace / "retry.py").write_text(CODE)
    engineer.model.will(
        use("Bash", command="grep -n backoff retry.py"),
        use("remember", text="Webhook retries had no jitter, so they came in waves.", scope="shared"),
        use("Bash", command="git push origin retry-with-jitter"),
        say("The retries had no jitter, so they came in waves. I have asked to push the fix."),
    )
    engineer.ask("Why do the webhook retries overload the billing API?")
    operator.model.will(
        use("Bash", command="systemctl restart billing-worker"),
        say("The billing worker leaks connections. I have asked to restart it."),
    )
    operator.ask("The billing queue is growing. Have a look.")
    working = Gate()
    reviewer.model.will(use("Bash", command="git diff main..invoice-export -- billing/"), working)
    lead.model.will(
        use("delegate", to="reviewer", task="Review the invoice export before Friday's release."),
        say("The reviewer has the invoice export. I will tell you when it is cleared for Friday."),
    )
    lead.ask("Can we ship the invoice export on Friday?")
    working.wait()
    engineer.model.will(use("Bash", command="python3 -m pytest tests/billing -q"), testing := Gate())
    engineer.hear("Meanwhile, run the billing tests.")
    testing.wait()


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    budget = {"daily_usd": 25, "monthly_usd": 500}
    with tempfile.TemporaryDirectory() as home, Team(Path(home), budget=budget) as team:
        add_agents(team)
        with Dashboard(team) as dashboard, chromium() as browser:
            team.start()
            play_a_day(team)
            for width, viewport, scheme in (("desktop", DESKTOP, "light"), ("phone", PHONE, "dark")):
                with signed_in(browser, dashboard.link("", "owner"), viewport, color_scheme=scheme) as page:
                    for path in PAGES:
                        visit(page, f"/{path}")
                        name = path.partition("/")[0] or "team"
                        page.screenshot(path=folder / f"{name}-{width}-{scheme}.png", full_page=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
