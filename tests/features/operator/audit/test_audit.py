import json
import logging

import yaml

from counsel.features.operator.audit.settings import changes
from counsel.store.audit import AuditLog
from counsel.store.database import Database
from counsel.testing import until, use
from tests.privacy.company import Company

DAY = 86400


def record(team, *arguments):
    done = team.ctl("audit", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_it_has_who_asked_and_what_ran_but_no_text_of_a_private_chat(team, discord):
    co = Company.found(team, permissions={"deny": ["Bash(touch *)"]})
    commands = ("echo medlar", "exit 3", "touch x")
    co.run(co.general, co.bob, *(use("Bash", command=command) for command in commands))
    co.run(
        co.anns_dm, co.ann, use("Bash", command="echo quince"), use("remember", text="quince"), text="quince"
    )

    bobs = [(row["action"], row["detail"], row["outcome"]) for row in record(team, "--person", "bob")]
    assert bobs == [
        ("asked", "", ""),
        *(("called", "echo medlar", "ran"), ("called", "exit 3", "failed"), ("called", "touch x", "")),
    ]
    anns = record(team, "--person", co.ann)
    assert [row["tool"] for row in anns if row["action"] == "called"] == ["Bash", "remember"]
    assert anns[0]["message_id"] == discord.messages(co.anns_dm)[0].id
    co.alpha.stop()
    table = team.ctl("audit").stdout
    assert f"ann ({co.ann})" in table and "echo medlar" in table
    assert "quince" not in table + json.dumps(record(team)) + co.alpha.log
    assert "bob: called Bash" in co.alpha.log and "medlar" not in co.alpha.log


def test_changes_of_access_and_budgets_are_found_however_they_are_made_and_expire(team, discord):
    team.configure(keep_audit="10d")
    team.env["SUDO_USER"] = "sam"
    alpha, maria = team.add("alpha").start(), discord.add_person("maria")
    team.ctl("allow", "alpha", "--user", maria).check_returncode()
    alpha.stop()
    file = team.paths.agent_file("alpha")
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"budget": {"daily_usd": 50}}))
    alpha.start()
    assert [(row["by_name"], row["action"], row["detail"]) for row in record(team)] == [
        ("operator:sam", "changed access", f"allow.users: added {maria}"),
        ("whoever edited the config", "changed a budget", "budget.daily_usd: 20.0 to 50.0"),
    ]
    assert len(record(team, "--person", maria)) == 1

    team.advance(30 * DAY)
    alpha.restart().ask("Still there?")
    team.advance(2 * DAY)
    until(lambda: [row["action"] for row in alpha.control("audit")] == ["called", "asked"], "old rows to go")


def test_each_fact_is_a_field_of_the_journal(caplog):
    caplog.set_level(logging.INFO, "counsel")
    AuditLog(Database(":memory:")).add("7", "ann\nroot: forged", "approved", "Bash", turn=9)
    [line] = caplog.records
    fields = {name[8:]: value for name, value in vars(line).items() if name.startswith("COUNSEL_")}
    assert fields == {
        "EVENT": "audit",
        "BY": "7",
        "BY_NAME": "ann root: forged",
        "ACTION": "approved",
        "DETAIL": "Bash",
        "TURN": "9",
    }


def test_a_change_is_told_by_item_and_by_kind():
    before = {"owners": ["1", "2"], "people.3.powers": "report"}
    assert list(changes(before, {"owners": ["2", "4"], "people.3.daily_usd": 2})) == [
        ("changed access", "owners: added 4"),
        ("changed access", "owners: removed 1"),
        ("changed a budget", "people.3.daily_usd: none to 2"),
        ("changed access", "people.3.powers: report to none"),
    ]
