import json
import os
import random
import socket

from hypothesis import given
from hypothesis import strategies as st

from counsel.control.protocol import decode_request, short_address
from counsel.control.server import is_operator
from counsel.core.errors import CounselError


@given(st.binary() | st.text(alphabet='{}[]":,methodparams 1').map(str.encode))
def test_any_line_is_a_request_or_a_clear_error(line):
    try:
        method, params = decode_request(line)
    except CounselError as error:
        assert "request" in str(error)
    else:
        assert (type(method), type(params)) == (str, dict)


def test_the_launcher_answers_every_bad_request_with_an_error_and_lives(team, alpha):
    lines = [
        random.Random(1).randbytes(1000).replace(b"\n", b""),
        b"[" * 100_000,
        b'{"method": "nonesuch", "params": {}}',
        b'{"method": "status", "params": {"extra": 1}}',
        b'{"method": "why", "params": {"message_id": {"a": []}}}',
        b'{"method": "call", "params": {"tool": 5, "arguments": null}}',
    ]
    for line in lines:
        with socket.socket(socket.AF_UNIX) as client, short_address(team.paths.socket("alpha")) as address:
            client.connect(address)
            client.sendall(line + b"\n")
            assert "error" in json.loads(client.makefile().readline()), line[:60]
    assert alpha.status()["healthy"]


def test_under_the_system_unit_the_launchers_own_user_is_no_operator():
    me = os.getuid()
    assert is_operator(0, system=True)
    assert is_operator(me, system=False)
    assert not is_operator(me + 1, system=False)
    assert is_operator(me, system=True) == (me == 0)
