"""The proxy on a real port, with a client that sends exactly what each test says."""

import asyncio
import http.client
import json
import socket
import threading

import pytest

from counsel.config.load import load_config
from counsel.core.spend import RequestRefused
from counsel.proxy import limits
from counsel.proxy.gate import Gate
from counsel.proxy.policy import Policy
from counsel.proxy.server import Proxy
from counsel.testing import until
from counsel.testing.team import DUMMY_KEY
from tests.proxy.servers import OuterProxy, Site

BODY = json.dumps({"model": "m", "max_tokens": 5, "stream": True})
START = b'data: {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 7}}}\n\n'


class Books:
    def __init__(self):
        self.usage, self.closed, self.refusal = None, 0, None

    async def admit(self, _demand):
        if self.refusal:
            raise RequestRefused(self.refusal)
        return self

    def book(self, _model, usage):
        self.usage = usage

    def close(self):
        self.closed += 1


class Served:
    """One job's port, on a loop of its own."""

    def __init__(self, config):
        self.books, self._loop = Books(), asyncio.new_event_loop()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._listener.setblocking(False)
        self.address = self._listener.getsockname()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self.env = self._run(self._open(config))["env"]

    async def _open(self, config):
        self._proxy = Proxy()
        gate = Gate(lambda: Policy.of(config), lambda *_: None)
        self._port = self._proxy.port(config, gate, self.books)
        return await self._port.open([self._listener])

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def send(self, path="/v1/messages", body=BODY, **headers):
        connection = self.connection = http.client.HTTPConnection(*self.address, timeout=60)
        headers = {"x-api-key": self.env.get("ANTHROPIC_API_KEY", "")} | headers
        connection.request("POST", path, body, headers)
        return connection

    def status(self, raw):
        with socket.create_connection(self.address, 60) as connection:
            connection.sendall(raw)
            return int(connection.recv(12)[9:])

    def close(self):
        self._run(self._port.close())
        self._run(self._proxy.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._listener.close()


@pytest.fixture
def proxy_to(team, serve):
    def start(site, secrets=None, env=None, **keys):
        alpha = team.add("alpha", env={"ANTHROPIC_BASE_URL": f"{site.url}/base/", **(env or {})}, **keys)
        for name, value in (secrets or {}).items():
            alpha.set_secret(name, value)
        return serve(Served(load_config(team.paths, "alpha")))

    return start


def streaming(before, after):
    """The stream begins once `before` is set, and stays open until `after` is."""

    def answer(handler, _body):
        before.wait(60)
        handler.send(200, START, Content_Type="text/event-stream", Content_Length=10_000)
        after.wait(60)
        handler.close_connection = True

    return answer


def test_only_the_sessions_token_works_and_only_for_the_models_routes(proxy_to, serve):
    proxy = proxy_to(api := serve(Site()))
    for wrong in ("", "guess", DUMMY_KEY):
        assert proxy.send(**{"x-api-key": wrong}).getresponse().status == 401
    for path in ("/v1/messages/batches", "/v1/files", "/v1/messages/../files", "//v1/messages"):
        assert proxy.send(path).getresponse().status == 404
    assert proxy.status(f"CONNECT {api.address} HTTP/1.1\r\n\r\n".encode()) == 403
    assert api.requests == []

    assert proxy.send("/v1/messages?beta=true", Authorization="Bearer mine").getresponse().read() == b"hello"
    [(path, headers)] = api.requests
    assert (path, headers["x-api-key"], headers["authorization"]) == (
        "/base/v1/messages?beta=true",
        DUMMY_KEY,
        None,
    )
    assert api.bodies == [BODY.encode()] and DUMMY_KEY not in repr(proxy.env)


def test_a_gateways_token_and_secret_headers_are_added_on_the_way(proxy_to, serve):
    granted = {"ANTHROPIC_AUTH_TOKEN": "gateway", "ANTHROPIC_CUSTOM_HEADERS": "headers"}
    secrets = {"gateway": "real-token", "headers": "X-Tenant: real-tenant"}
    proxy = proxy_to(api := serve(Site()), secrets, {"ANTHROPIC_API_KEY": ""}, secret_env=granted)
    assert proxy.send(Authorization=f"Bearer {proxy.env['ANTHROPIC_AUTH_TOKEN']}").getresponse().status == 200
    assert api.seen("authorization") + api.seen("x-tenant") == ["Bearer real-token", "real-tenant"]
    assert "real-" not in repr(proxy.env)


def test_a_sign_in_passes_as_it_is_but_only_at_the_sessions_address(proxy_to, serve):
    proxy = proxy_to(api := serve(Site()), env={"ANTHROPIC_API_KEY": ""})
    own = "/" + proxy.env["ANTHROPIC_BASE_URL"].rpartition("/")[2]
    assert proxy.send(Authorization="Bearer signed-in").getresponse().status == 401
    assert proxy.send(f"{own}/v1/messages", Authorization="Bearer signed-in").getresponse().status == 200
    assert api.seen("authorization") == ["Bearer signed-in"]


def test_an_error_passes_unchanged_and_costs_nothing(proxy_to, serve):
    proxy = proxy_to(serve(Site(answer=lambda handler, _: handler.send(429, b"slow", Retry_After="12"))))
    response = proxy.send().getresponse()
    assert (response.status, response.headers["retry-after"], response.read()) == (429, "12", b"slow")
    assert (proxy.books.usage, proxy.books.closed) == (None, 1)


def test_a_refused_request_never_leaves(proxy_to, serve):
    proxy = proxy_to(api := serve(Site()))
    proxy.books.refusal = "the agent is paused"
    response = proxy.send().getresponse()
    assert (response.status, json.load(response)["error"]["message"]) == (402, "the agent is paused")
    assert api.requests == []


def test_a_stream_is_passed_on_as_it_comes_and_counts_when_it_is_cut_off(proxy_to, serve):
    (begin := threading.Event()).set()
    proxy = proxy_to(serve(Site(answer=streaming(begin, end := threading.Event()))))
    response = proxy.send().getresponse()
    assert response.read(len(START)) == START
    end.set()
    with pytest.raises(http.client.IncompleteRead):
        response.read()
    until(lambda: proxy.books.closed)
    assert proxy.books.usage["input_tokens"] == 7


def test_a_request_counts_though_its_client_leaves_before_the_answer(proxy_to, serve):
    api = serve(Site(answer=streaming(begin := threading.Event(), end := threading.Event())))
    proxy = proxy_to(api)
    connection = proxy.send()
    until(lambda: api.requests)
    connection.close()
    assert proxy.send("/elsewhere").getresponse().status == 404  # so the proxy has seen it go
    begin.set()
    until(lambda: proxy.books.closed)
    end.set()
    assert proxy.books.usage["input_tokens"] == 7


def test_a_request_whose_client_has_left_still_counts_against_the_bytes_held(proxy_to, serve, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES_AT_ONCE", len(BODY))
    api = serve(Site(answer=streaming(answered := threading.Event(), answered)))
    proxy = proxy_to(api)
    connection = proxy.send()
    until(lambda: api.requests)
    connection.close()
    assert proxy.send("/elsewhere").getresponse().status == 404  # so the proxy has seen it go
    assert proxy.send().getresponse().status == 503
    answered.set()
    until(lambda: proxy.send().getresponse().status == 200)


def test_a_model_on_this_host_is_not_sought_through_the_hosts_own_proxy(proxy_to, serve):
    outer = serve(OuterProxy({}))
    proxy = proxy_to(serve(Site()), env={"http_proxy": outer.url, "no_proxy": "corp.example"})
    assert (proxy.send().getresponse().status, outer.asked) == (200, [])


def test_what_is_past_a_limit_or_malformed_is_refused(proxy_to, serve, caplog):
    proxy = proxy_to(api := serve(Site()), network={"mode": "listed"})
    long_header = b"X: " + b"x" * 2 * limits.HEADER_BYTES + b"\r\n\r\n"
    assert proxy.status(b"CONNECT a:1 HTTP/1.1\r\n" + long_header) == 431
    assert proxy.status(b"GET / HTTP/1.1\r\n" + long_header) == 400
    assert proxy.status(b"CONNECT no-port HTTP/1.1\r\n\r\n") == 400
    assert proxy.status(b"\x16\x03\x01 not http\r\n\r\n") == 400
    too_large = {"Content-Length": str(limits.MODEL_REQUEST_BYTES + 1)}
    assert proxy.send(body="", **too_large).getresponse().status == 413
    assert api.requests == [] and "Traceback" not in caplog.text


def test_connections_past_the_limit_are_refused_until_some_close(proxy_to, serve):
    proxy = proxy_to(serve(Site()))
    held = [socket.create_connection(proxy.address) for _ in range(limits.CONNECTIONS)]
    assert proxy.status(b"") == 503
    for connection in held:
        connection.close()
    until(lambda: proxy.status(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n") == 401)
