import json

import pytest

from counsel.core.errors import CounselError
from counsel.store.database import Database
from counsel.testing import fail, say, until, use

HOUR, DAY = 3600, 86400


def outcomes(agent):
    return {found["key"]: found["last_outcome"] for found in agent.control("schedules")}


def test_an_agent_schedules_itself_and_missed_runs_come_once_or_not_at_all(team, alpha):
    alpha.model.will(use("schedule_create", prompt="water the plants", every="1h", key="plants"), say("Set."))
    alpha.ask("remind me hourly")
    assert len(json.loads(alpha.model.requests[-1].results[0])["next"]) == 3
    assert "schedule_create" in alpha.model.requests[0].system
    alpha.call("schedule_create", prompt="too late now", after="2h", missed="skip", key="meeting")

    alpha.stop()
    team.advance(5.5 * HOUR)
    alpha.start()
    until(lambda: outcomes(alpha) == {"plants": "done", "meeting": "skipped: the agent was down"})
    assert alpha.said() == ["Set.", "echo: water the plants"]

    assert "every 1h" in team.ctl("schedules", "alpha").stdout
    assert "Did you mean plants?" in team.ctl("schedules", "alpha", "--cancel", "plant").stderr
    assert team.ctl("schedules", "alpha", "--cancel", "plants").returncode == 0
    assert list(outcomes(alpha)) == ["meeting"]


def test_a_job_that_falls_due_during_a_usage_limit_runs_once_afterwards(team, alpha):
    alpha.call("schedule_create", prompt="weekly report", every="1w", key="weekly")
    alpha.call("schedule_create", prompt="poll", every="10m", key="poll")
    alpha.stop()
    database = Database(alpha.dirs.database)
    limit = {"kind": "rate_limit", "until": team.now + 8 * DAY, "is_stated": True, "notice": "A limit."}
    database.put("outage", {"began": team.now, "failures": 1, **limit})
    database.close()
    alpha.start()
    for seconds in (HOUR, HOUR, 7 * DAY):
        team.advance(seconds)
        until(lambda: outcomes(alpha)["poll"] == "waiting")
    until(lambda: outcomes(alpha)["weekly"] == "waiting")
    assert (alpha.model.count, alpha.status()["queue"]) == (0, 2)

    alpha.call("schedule_cancel", key="poll")
    team.advance(DAY)
    until(lambda: outcomes(alpha) == {"weekly": "done"})
    assert alpha.said() == ["echo: weekly report"]


def test_a_scheduled_turn_that_fails_is_recorded_and_the_owner_is_told_once(team, alpha, discord):
    alpha.model.default = fail(400, "invalid_request_error", "messages.0: unexpected content block")
    alpha.call("schedule_create", prompt="report", every="1d", key="daily")
    team.advance(DAY)
    until(lambda: (outcomes(alpha)["daily"] or "").startswith("failed: its turn died"))
    alpha.wait_idle()

    [notice] = alpha.posts()
    assert "`daily` failed" in notice.text
    assert notice.pinged == [discord.owner]


def test_a_schedule_that_cannot_work_is_refused(alpha):
    for arguments, advice in [
        ({"at": "2001-01-01 09:00"}, "not in the future. It is now"),
        ({"after": "soon"}, "not a duration"),
        ({"after": "1h", "cron": "@daily"}, "only one"),
        ({"every": "1h", "chat_id": "general"}, "not a chat id"),
        ({"every": "1h", "key": "a b"}, "letters"),
    ]:
        with pytest.raises(CounselError, match=advice):
            alpha.call("schedule_create", prompt="x", **arguments)
    assert alpha.control("schedules") == []
