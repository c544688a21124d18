import time

from counsel.features.triggers.events import arrivals, folding
from counsel.store.spool import Spool, Spooled
from counsel.testing import say, until


def send(team, texts):
    spool = Spool(team.paths.spool("alpha").notes)
    for text in texts:
        spool.add(Spooled("notify", text, "", time.time(), text.encode()))
    return spool


def halted(team):
    alpha = team.add("alpha", event_gather=0, max_event_turns=1000).start()
    alpha.model.default = say("Looked.")
    alpha.control("halt", by="a test")
    return alpha


def shown(alpha):
    return "\n".join(request.new_text for request in alpha.model.requests)


def small_limits():
    arrivals.MOST_WAITING, folding.LONGEST_FOLDED = 3, 2000


def test_every_number_of_a_storm_is_shown(team):
    team.prepare = small_limits
    alpha = halted(team)
    spool = send(team, [f"Upstream timed out on request {number} of today" for number in range(7000, 7150)])
    until(lambda: not spool.waiting())
    assert alpha.status()["queue"] > 1
    alpha.control("resume_team")
    until(lambda: "7149" in shown(alpha) or team.advance(121))
    alpha.wait_idle()
    assert [number for number in range(7000, 7150) if str(number) not in shown(alpha)] == []


def test_past_its_limit_a_route_leaves_events_in_the_spool_and_loses_none(team):
    team.prepare = small_limits
    alpha, names = halted(team), ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch"]
    spool = send(team, [f"The host {name} is down" for name in names])
    until(lambda: len(spool.waiting()) == 4 and alpha.status()["queue"] == 3)
    alpha.control("resume_team")
    until(lambda: all(f"host {name}" in shown(alpha) for name in names))
