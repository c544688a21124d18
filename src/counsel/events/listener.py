"""Serves `POST /hooks/AGENT/ROUTE`. A delivery is on disk before its sender is told yes."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

import sdnotify
from aiohttp import web
from aiohttp.http import HttpProcessingError

from counsel.config.keys.events import Webhook
from counsel.config.load import load_team
from counsel.config.paths import Paths
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.payloads import in_utf8, mismatch, parse_payload
from counsel.events import senders
from counsel.events.routes import Routes
from counsel.store.spool import LARGEST_BODY, Spool, Spooled, SpoolFull

PER_MINUTE = 300  # deliveries that one route takes
BYTES_ARRIVING = 64 * MIB  # of all unfinished bodies
_SECONDS_FOR_A_BODY = 30
_COMPLAINTS_PER_MINUTE = 20
_UNWANTED_SHARE = 0.25  # of a route's room in the spool


class _Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Listener:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._routes = Routes(paths)
        self._rates: dict[tuple[str, str, bool], Window] = defaultdict(lambda: Window(PER_MINUTE, 60))
        self._complaints = Window(_COMPLAINTS_PER_MINUTE, 60)
        self._arriving = 0  # bytes

    def application(self) -> web.Application:
        app = web.Application()
        app.router.add_post("/hooks/{agent}/{route}{slash:/?}", self._answer)
        return app

    async def _answer(self, request: web.Request) -> web.Response:
        try:
            return web.Response(status=202, text=await self._take(request) + "\n")
        except _Refusal as refusal:
            status, text, detail = refusal.status, str(refusal), str(refusal)
        except (CounselError, OSError) as error:
            # The sender is not known yet, or has no use for our paths.
            status, text, detail = 503, "Not stored. The listener's log says why.", str(error)
        if not self._complaints.is_full(clock.now()):
            self._complaints.add(clock.now())
            log("webhook", f"{status} for {request.raw_path[:100]!r}: {detail}", logging.WARNING)
        later = {"Retry-After": "60"} if status in (429, 503) else {}
        return web.Response(status=status, text=text + "\n", headers=later)

    async def _take(self, request: web.Request) -> str:
        agent, name, headers = request.match_info["agent"], request.match_info["route"], request.headers
        route = self._routes.of(agent).get(name)
        if route is None:
            raise _Refusal(404, "There is no such route. Add one with: counselctl add-webhook")
        body = await self._body_of(request)
        if not senders.is_authentic(
            route.kind, self._routes.secret(agent, route), headers, body, clock.now()
        ):
            raise _Refusal(401, "The signature or token is missing or wrong. Check the secret at the sender.")
        try:
            body = in_utf8(senders.unwrapped(headers, body), request.charset)
            payload = parse_payload(route.kind, body)
        except CounselError as error:
            raise _Refusal(400, str(error)) from None
        delivery, repeats_for = senders.identity(route.kind, headers, payload)
        event = Spooled(name, delivery, senders.event_name(headers), clock.now(), body, repeats_for)
        return await self._store(agent, route, event, mismatch(route.when, event.name, payload))

    async def _store(self, agent: str, route: Webhook, event: Spooled, unwanted: str | None) -> str:
        """What `when` turns down is stored only for the record, so it never takes a wanted event's place."""
        rate, spool = self._rates[agent, event.route, bool(unwanted)], Spool(self._paths.spool(agent).hooks)
        is_over_rate = rate.is_full(event.received_at)
        if not is_over_rate:
            rate.add(event.received_at)
            spool.folder.mkdir(0o700, parents=True, exist_ok=True)
        if unwanted:
            if not is_over_rate:
                with suppress(SpoolFull):
                    await asyncio.to_thread(spool.add, event, _UNWANTED_SHARE)
            return f"Filtered out: {unwanted}."
        if is_over_rate:
            raise _Refusal(429, f"This route takes {PER_MINUTE} deliveries a minute. Send it again later.")
        await asyncio.to_thread(spool.add, event)
        log("webhook", f"Stored the {route.kind} delivery {event.delivery!r} for {agent}/{event.route}")
        return f"Stored. Follow it with: counselctl why {event.delivery}"

    async def _body_of(self, request: web.Request) -> bytes:
        """Anybody can begin a body, since its signature is checked only at its end. So all share a limit."""
        body = bytearray()
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_BODY):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._arriving += len(chunk)
                    if len(body) > LARGEST_BODY:
                        raise _Refusal(413, f"The body is over the limit of {LARGEST_BODY // 1024} KiB.")
                    if self._arriving > BYTES_ARRIVING:
                        raise _Refusal(503, "Too many deliveries are arriving at once. Send it again later.")
            return bytes(body)
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            raise _Refusal(400, "The body did not arrive whole.") from None
        finally:
            self._arriving -= len(body)


def serve(paths: Paths) -> None:
    """Run until SIGTERM or Ctrl-C."""
    address = load_team(paths).events.listen
    host, _, port = address.rpartition(":")

    def ready(_banner: str) -> None:
        log("webhook", f"Taking webhooks at http://{address}/hooks/AGENT/ROUTE")
        sdnotify.SystemdNotifier().notify("READY=1")

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # aiohttp would log a traceback for each request that is not HTTP, or whose body is damaged.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    app = Listener(paths).application()
    try:
        web.run_app(
            app, host=host.strip("[]"), port=int(port), print=ready, access_log=None, shutdown_timeout=5
        )
    except OSError as error:
        if error.filename:
            raise
        raise CounselError(
            f"Cannot listen at {address}: {error.strerror}. Stop what has that port, "
            "or change `events.listen` in counsel.yaml."
        ) from None


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
