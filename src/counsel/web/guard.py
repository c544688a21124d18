"""What every request passes first. A route needs a session unless it is named here."""

from aiohttp import web
from aiohttp.typedefs import Handler

from counsel.web import pages
from counsel.web.origins import is_own_host, is_own_origin
from counsel.web.rendering import render
from counsel.web.site import KEY_HEADER, SITE

_WITHOUT_SESSION = ("login", "sign_in", "sign_out", "static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "Counsel",
}


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    site, route, headers = request.app[SITE], request.match_info.route.name, request.headers
    if route == "metrics":  # no browser sends its token, so any name may lead to it
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not site.sessions.is_metrics_token(token.strip()):
            text = "Send a bearer token. Make one with: counselctl web --metrics-token\n"
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    settings, host = site.team.web, headers.get("Host", "")
    is_action = request.method not in ("GET", "HEAD")
    if not is_own_host(host, settings):
        raise web.HTTPForbidden(text="The dashboard has another name. Set `web.url` in counsel.yaml.\n")
    if is_action and not is_own_origin(headers.get("Origin", ""), host, settings):
        raise web.HTTPForbidden(text="This came from another site. Behind a proxy, set `web.url`.\n")
    if route in _WITHOUT_SESSION:
        return await handler(request)
    if not is_action and KEY_HEADER not in headers and "text/html" in headers.get("Accept", ""):
        return render(request, "shell")  # it holds no data, and its script asks again with the key
    if site.session_of(request) is None:
        text = f"You are not signed in. Get a new link with /AGENT dashboard in {site.team.platform_name}."
        raise (web.HTTPForbidden if is_action else web.HTTPUnauthorized)(text=text)
    if not is_action and isinstance(request.match_info.http_exception, web.HTTPNotFound):
        return await pages.missing(request)
    return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    is_static = request.path.startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
