"""A plain HTTP client for a dashboard on loopback, which can send what a browser would not."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit


class Answer(NamedTuple):
    status: int
    text: str
    headers: dict[str, str]


class Visitor:
    """Signs in, if the address is a link with a token."""

    def __init__(self, address):
        parts = urlsplit(address)
        self.port, self.cookie, self.key = parts.port, "", ""
        if parts.fragment:
            answer = self.post("/sign-in", {"token": parts.fragment})
            self.key = json.loads(answer.text)["key"]
            self.cookie = answer.headers["Set-Cookie"].partition(";")[0]

    def get(self, path, **headers):
        return self._request("GET", path, None, headers)

    def post(self, path, fields=(), **headers):
        usual = {
            "Origin": f"http://127.0.0.1:{self.port}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        return self._request("POST", path, urlencode(fields), usual | headers)

    def act(self, agent, action, /, **fields):
        return json.loads(self.post(f"/agents/{agent}/{action}", fields).text)

    def _request(self, method, path, body, headers):
        secrets = {"Cookie": self.cookie, "Counsel-Key": self.key}
        headers = {name: value for name, value in (secrets | headers).items() if value}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.read().decode(), dict(response.headers))
