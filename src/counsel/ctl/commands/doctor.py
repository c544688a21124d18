import sys
from collections.abc import Iterator
from dataclasses import asdict

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.findings import Finding
from counsel.ctl.output import console, plain, say, say_json

_STYLES = {"ok": "green", "warning": "yellow", "fault": "bold red", "skipped": "dim"}


@click.command()
@agent_argument(required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each finding.")
@click.option("--live", is_flag=True, help="Try the chat and the model end to end instead, after asking.")
@click.option("--yes", "-y", is_flag=True, help="With --live, ask nothing.")
def command(name: str | None, as_json: bool, live: bool, yes: bool) -> None:
    """Look for faults, and say how to fix each.

    It checks the config, file modes, disk, units, sandbox, MCP servers, bot token, Discord's intents and
    permissions or Slack's scopes and events, and Claude's account. It changes nothing and calls no model.
    Exits 1 on a fault, and 0 on warnings alone.

    With --live, a running agent tries a post, a reaction, an upload, a thread, its slash command, a turn
    with a tool, and the prompt cache. It tidies up, and the report holds no secret, id or address.
    """
    found: list[tuple[str | None, Finding]] = []
    for agent, finding in _live_findings(name, yes) if live else _findings(chosen(name)):
        if not as_json:
            if not found or found[-1][0] != agent:
                console().print(agent or "this host", style="bold")
            _show(finding)
        found.append((agent, finding))
    statuses = [finding.status for _, finding in found]
    if as_json:
        say_json([{"agent": agent, **asdict(finding)} for agent, finding in found])
    else:
        say(f"\n{statuses.count('fault')} fault(s), {statuses.count('warning')} warning(s).")
    sys.exit(1 if "fault" in statuses else 0)


def _findings(names: list[str]) -> Iterator[tuple[str | None, Finding]]:
    from counsel.agent.footprint import lean_imports

    with lean_imports():
        from counsel.ctl.doctor.examine import examine_agent, examine_host

    paths = Paths.find()
    yield from ((None, finding) for finding in examine_host(paths))
    for name in names:
        yield from ((name, finding) for finding in examine_agent(paths, name))


def _live_findings(name: str | None, yes: bool) -> Iterator[tuple[str, Finding]]:
    from counsel.config.load import load_config
    from counsel.core.redaction import Redactor
    from counsel.ctl.doctor import bug_report, live, slack_live
    from counsel.ctl.setup.asking import Asker

    if name is None:
        raise CounselError("--live tries one agent. Name it: counselctl doctor --live NAME")
    config, asker = load_config(Paths.find(), name, with_secrets=True), Asker(yes)
    ask(name, "status")  # fails now if it is not running
    where = "its home channel" + " and in a DM to the owner" * (config.team.platform == "slack")
    question = f"{name} will post in {where}, and pay for one turn with its usual history. Go on?"
    if not (yes or asker.confirm(question, default=False)):
        raise CounselError("Nothing was tried. To go ahead without the question, add --yes.")
    yield name, bug_report.versions(config)
    redactor = Redactor(config.secrets.values())
    examine = slack_live.examine if config.team.platform == "slack" else live.examine
    yield from ((name, bug_report.anonymous(finding, redactor)) for finding in examine(config, asker))


def _show(finding: Finding) -> None:
    from rich.text import Text

    fix = f"\n{'':10}{'fix:':12}{finding.fix}" if finding.fix else ""
    status = f"  {finding.status:8}", _STYLES[finding.status]
    console().print(Text.assemble(status, plain(f"{finding.check:12}{finding.detail}{fix}")), soft_wrap=True)
