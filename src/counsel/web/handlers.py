"""The routes that are not pages: signing in and out, actions, the live feed and the metrics."""

import asyncio
import base64
import logging
import time
from contextlib import suppress
from urllib.parse import quote

from aiohttp import web

from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.web import metrics
from counsel.web.rendering import render
from counsel.web.site import COOKIE, KEY_HEADER, SITE

MOST_BROWSERS = 100
_BEAT_SECONDS = 5  # a page that hears nothing for 12 s says that the connection is lost
_AGING_SECONDS = 15  # for what changes with time alone, such as an age
_STALLED_SECONDS = 30
_LARGEST_SIGN_IN = 1024  # anybody may send one, so it may hold little memory

routes = web.RouteTableDef()


@routes.get("/login", name="login")
async def login(request: web.Request) -> web.Response:
    """The token follows a #, so no preview, proxy or log sees it. The page's script sends it."""
    return render(request, "login")


@routes.post("/sign-in", name="sign_in")
async def sign_in(request: web.Request) -> web.Response:
    site = request.app[SITE]
    lasts = site.team.web.session
    request = request.clone(client_max_size=_LARGEST_SIGN_IN)
    if (signed := site.sessions.sign_in((await _fields(request)).get("token", ""), lasts)) is None:
        return web.json_response({"error": "This link has been used, or is too old. Get a new one."})
    person = signed.session.person
    log("dashboard", f"{person.name} ({person.id or 'an operator'}) signed in")
    response = web.json_response({"key": signed.key})
    is_tls = request.headers["Origin"].startswith("https:")
    response.set_cookie(
        COOKIE, signed.cookie, max_age=int(lasts), httponly=True, samesite="Strict", secure=is_tls
    )
    return response


@routes.post("/sign-out", name="sign_out")
async def sign_out(request: web.Request) -> web.Response:
    site = request.app[SITE]
    site.sessions.sign_out(request.cookies.get(COOKIE, ""), request.headers.get(KEY_HEADER, ""))
    site.feed.announce()
    response = web.json_response({"said": "You are signed out."})
    response.del_cookie(COOKIE)
    return response


@routes.get("/agents/{name}/files/{id:[0-9]{1,18}}")
async def attached_file(request: web.Request) -> web.Response:
    """Always as a download, since a page that an agent wrote must not run in the dashboard's origin."""
    site, name = request.app[SITE], request.match_info["name"]
    is_known = name in site.launchers.names()
    view = await site.launchers.view(name, "file", file_id=request.match_info["id"]) if is_known else {}
    if not (file := view.get("file")):
        raise web.HTTPNotFound(text="That file is gone, or its agent is not running.")
    saved_as = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file['name'], safe='')}"}
    return web.Response(
        body=base64.b64decode(file["data"]), content_type="application/octet-stream", headers=saved_as
    )


@routes.post("/agents/{name}/{action:[a-z_]{1,40}}")
async def act(request: web.Request) -> web.Response:
    """What an agent declines is an answer for the page to show, and no fault of HTTP."""
    site, name, action = request.app[SITE], request.match_info["name"], request.match_info["action"]
    fields = await _fields(request)
    if (session := site.session_of(request)) is None or name not in site.launchers.names():
        raise web.HTTPNotFound(text="There is no such agent. Load the page again.")
    person = session.person
    what = f"{person.name} ({person.id or 'an operator'}): {action} on {name}"
    log("dashboard", what)
    try:
        return web.json_response(
            {"said": await site.launchers.act(name, action, person.id, person.name, fields)}
        )
    except CounselError as error:
        log("dashboard", f"{what} was not done", logging.WARNING)
        return web.json_response({"error": str(error)})


@routes.get("/events", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    """Server-sent events that say "look again", or only "still here". They end with the session."""
    site = request.app[SITE]
    if len(site.feed) >= MOST_BROWSERS:
        raise web.HTTPServiceUnavailable(text=f"{MOST_BROWSERS} pages are open already. Close some.")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    await response.prepare(request)
    with site.feed.attached() as changed, suppress(ConnectionError):
        told_at = -_AGING_SECONDS - 1.0
        while True:
            is_signed_in = site.session_of(request) is not None
            is_news = changed.is_set() or not is_signed_in or time.monotonic() - told_at > _AGING_SECONDS
            told_at = time.monotonic() if is_news else told_at
            changed.clear()
            try:
                async with asyncio.timeout(_STALLED_SECONDS):
                    await response.write(b"data: changed\n\n" if is_news else b":\n\n")
            except TimeoutError:
                if request.transport:
                    request.transport.abort()
                break
            if not is_signed_in:
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(_BEAT_SECONDS):
                    await changed.wait()
    return response


@routes.get("/metrics", name="metrics")
async def scrape(request: web.Request) -> web.Response:
    body = metrics.exposition(await request.app[SITE].launchers.views("metrics"))
    return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})


async def _fields(request: web.Request) -> dict[str, str]:
    """A field that is given several times, as by checkboxes, becomes one list with commas."""
    if request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPUnsupportedMediaType(text="Send a URL-encoded form.")
    try:
        form = await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form is not valid UTF-8.") from None
    fields: dict[str, list[str]] = {}
    for name, value in form.items():
        fields.setdefault(name, []).append(str(value))
    return {name: ", ".join(values) for name, values in fields.items()}
