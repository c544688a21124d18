"""The files that the launchers of one host share."""

import os
import signal

from counsel.testing import until


def die_before_a_card_is_in_place():
    replace = os.replace

    def unless_it_is_a_card(draft, path):
        if str(path).endswith("team/alpha.json"):
            os.kill(os.getpid(), signal.SIGKILL)
        replace(draft, path)

    os.replace = unless_it_is_a_card


def test_a_launcher_removes_the_draft_that_its_kill_left_and_no_other(team):
    agent = team.add("alpha")
    team.prepare = die_before_a_card_is_in_place
    agent.launch().wait_exit()
    [own] = team.paths.team.glob(".*")
    anothers = own.with_name(own.name.replace("alpha", "alpha-two"))
    anothers.touch()

    team.prepare = None
    agent.start()

    until(lambda: not own.exists(), "the draft to be removed")
    assert anothers.exists()
