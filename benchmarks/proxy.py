"""What the proxy adds to a request, and how fast a download passes: python -m benchmarks.proxy [MEGABYTES]

A real launcher serves the proxy, and the clients run in the agent's shell. The same request of 50 KB
goes to one loopback server directly and through the proxy by turns, and is booked each time.
"""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.gauges import mebibytes
from counsel.testing import Team, say, until, use
from tests.proxy.servers import Site

_CLIENT = """
import http.client, json, os, statistics, sys, time
message = {"role": "user", "content": "word " * 10_000}
request = {"model": "claude-haiku-4-5", "max_tokens": 9, "stream": True, "messages": [message]}
body = json.dumps(request).encode()
ways = [(*url.removeprefix("http://").partition("/")[::2], []) for url in sys.argv[1:]]
connections = [http.client.HTTPConnection(host) for host, _, _ in ways]
for _ in range(300):
    for connection, (_, path, times) in zip(connections, ways):
        began = time.perf_counter()
        url = f"/{path}/v1/messages".replace("//", "/")
        connection.request("POST", url, body, {"x-api-key": os.environ["ANTHROPIC_API_KEY"]})
        response = connection.getresponse()
        assert response.status == 200 and b"message_stop" in response.read()
        times.append(time.perf_counter() - began)
print(json.dumps([statistics.median(times) * 1000 for _, _, times in ways]))
"""


def added_milliseconds() -> float:
    """At the median."""
    with tempfile.TemporaryDirectory() as folder, Team(Path(folder), forked=False) as team:
        agent = team.add("alpha", network={"mode": "open"}).start()  # no other mode has a direct way
        (agent.dirs.workspace / "client.py").write_text(_CLIENT)
        command = f"{sys.executable} client.py {team.model.url('alpha')} $ANTHROPIC_BASE_URL"
        agent.model.will(use("Bash", command=command), say("Done."))
        agent.ask("Measure.")
        direct, proxied = json.loads(agent.model.requests[-1].results[0])
        return proxied - direct


def download(megabytes: int = 1000) -> dict[str, float]:
    """Through a tunnel, while one message after another is answered."""

    def answer(handler, _body: bytes) -> None:
        handler.send(200, b"", Content_Length=megabytes * 10**6)
        piece = bytes(10**6)
        for _ in range(megabytes):
            handler.wfile.write(piece)

    with (
        tempfile.TemporaryDirectory() as folder,
        Team(Path(folder), forked=False) as team,
        closing(Site("127.0.0.2", answer=answer)) as site,
    ):
        team.discord.front.rate_window = 0
        agent = team.add("alpha", network={"mode": "listed", "allow": ["127.0.0.2"]}).start()
        agent.ask("Warm up.")
        result, before = agent.dirs.workspace / "speed", mebibytes(agent.pid, with_descendants=False)
        curl = f"curl -sS --proxytunnel -o /dev/null -w '%{{size_download}} %{{speed_download}}' {site.url}"
        agent.model.will(use("Bash", command=f"({curl} > s; mv s speed) >/dev/null 2>&1 &"), say("Begun."))
        agent.ask("Download.")
        peak, waits = before, []
        while not waits or not result.exists():
            began = time.perf_counter()
            agent.ask(f"Still there? {len(waits)}")
            waits.append(time.perf_counter() - began)
            peak = max(peak, mebibytes(agent.pid, with_descendants=False))
        size, speed = map(float, until(result.read_text).split())
        assert size == megabytes * 10**6, size
        return {
            "megabytes_a_second": speed / 10**6,
            "grown_mebibytes": peak - before,
            "launcher_mebibytes": peak,
            "answered": len(waits),
            "slowest_answer": max(waits),
        }


if __name__ == "__main__":
    print(json.dumps({"added_milliseconds": added_milliseconds(), **download(*map(int, sys.argv[1:]))}))
