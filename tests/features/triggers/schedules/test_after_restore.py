import shutil

import pytest

from counsel.testing import until


@pytest.mark.parametrize(("choice", "runs"), [("Run", 1), ("Skip", 0)])
def test_the_owners_decide_on_a_job_that_fell_due_since_the_backup(team, alpha, choice, runs):
    alpha.call("schedule_create", prompt="Send the payment", after="1h", key="pay")
    alpha.control("halt", by="ann")
    alpha.stop()
    team.ctl("notify", "alpha", "A disk has failed")
    archive = str(team.home / "team.tar.gz")
    assert team.ctl("backup", archive).returncode == 0
    shutil.rmtree(team.paths.state)
    team.advance(3700)
    assert "counselctl resume" in team.ctl("restore", archive, "--force").stdout

    assert alpha.start().status()["halted"]
    alpha.control("resume_team")
    team.discord.wait_for("echo: A disk has failed")
    card = team.discord.wait_for("`pay`")
    assert "echo: Send the payment" not in alpha.said()
    team.discord.click(card, choice).acknowledged()
    until(
        lambda: not team.discord.fresh(card).buttons and alpha.said().count("echo: Send the payment") == runs
    )
    alpha.ask("hi")
    assert alpha.said().count("echo: Send the payment") == runs
