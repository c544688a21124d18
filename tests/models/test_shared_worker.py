import os
import socket
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import pytest

from counsel.core.errors import CounselError
from counsel.models.shared_worker import SharedWorker
from counsel.testing import until
from tests.models.test_worker import worker_with  # noqa: F401

pytestmark = pytest.mark.usefixtures("worker_with")


def test_callers_share_one_process_and_start_another_when_it_has_gone(tmp_path):
    address = tmp_path / ("a long name " * 12) / "model.sock"
    workers = [SharedWorker("reverser:load", tmp_path, address) for _ in range(4)]
    try:
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda worker: worker.call({}, b"ab"), workers))
        [owner] = [worker for worker in workers if worker.pid]
        assert {(answer["pid"], data) for answer, data in answers} == {(owner.pid, b"ba")}
        assert "A_SECRET" not in answers[0][0]["env"]

        owner.close()
        other = next(worker for worker in workers if worker is not owner)
        assert other.call({})[0]["pid"] == other.pid
        with pytest.raises(CounselError, match="short of memory"):
            owner.call({"do": "crash"})
        assert other.call({}, b"ab")[1] == b"ba"
    finally:
        for worker in workers:
            worker.close()


def test_it_answers_only_those_who_can_read_its_key_and_leaves_when_idle(tmp_path, monkeypatch):
    worker = SharedWorker("reverser:load", tmp_path, tmp_path / "model.sock", idle=1)
    pid = worker.call({})[0]["pid"]
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as client, pytest.raises((EOFError, ConnectionError)):
        client.connect("model.sock")
        with Connection(client.detach()) as connection:
            for part in (b"another key", b"{}", b""):
                connection.send_bytes(part)
            connection.recv_bytes()
    until(lambda: not os.path.exists(f"/proc/{pid}"), "the worker to leave")
