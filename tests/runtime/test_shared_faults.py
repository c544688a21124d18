import os
import signal
from contextlib import closing

from counsel.store.database import Database
from counsel.testing import Gate, until


def test_one_fault_in_many_chats_at_once_counts_as_one_failure(team, discord):
    alpha = team.add("alpha", log_level="debug").start()
    gates = [Gate() for _ in range(3)]
    alpha.model.will(*gates, retry := Gate())
    for number in range(3):
        discord.say(discord.add_thread(alpha.channel, f"thread {number}"), "work")
    for gate in gates:
        gate.wait()
    alpha.control("pause", by="the test")  # so that nothing succeeds, and ends the outage
    for pid in alpha.claude_pids:
        os.kill(pid, signal.SIGKILL)
    until(lambda: alpha.log.count("Claude failed") == 3)
    alpha.stop()

    with closing(Database(alpha.dirs.database)) as db:
        assert db.get("outage")["failures"] == 1
    assert "Error in hook callback" not in alpha.log
    for gate in (*gates, retry):
        gate.open()
