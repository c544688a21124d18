"""Fills the templates. Jinja escapes every value, and no template marks one as safe."""

from functools import cache
from typing import Any
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import ChainableUndefined, Environment, PackageLoader, pass_context
from jinja2.runtime import Context

from counsel.core import clock
from counsel.core.costs import dollars
from counsel.core.durations import format_duration
from counsel.web import wording
from counsel.web.site import SITE


def render(request: web.Request, page: str, *, status: int = 200, **values: Any) -> web.Response:
    site = request.app[SITE]

    def address(**changes: object) -> str:
        """This page's, with those parameters changed. An empty one is left out."""
        return "?" + urlencode({key: value for key, value in {**request.query, **changes}.items() if value})

    common = {
        "page": page,
        "zone": site.zone,
        "platform": site.team.platform_name,
        "session": site.session_of(request),
        "address": address,
    }
    text = _environment().get_template(f"{page}.html").render(common | values)
    body = text.encode(errors="replace")  # JSON may hold a lone surrogate
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


@pass_context
def _moment(context: Context, at: float | str) -> str:
    return wording.moment(at, context["zone"])


@pass_context
def _with_times(context: Context, text: str) -> str:
    return wording.with_times(text, context["zone"])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("counsel.web"),
        autoescape=True,
        auto_reload=False,
        undefined=ChainableUndefined,  # an agent that is down has next to no fields
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        {each.__name__: each for each in (wording.gist, wording.brief, wording.compact, wording.markdown)},
        dollars=dollars,
        duration=format_duration,
        since=lambda at: format_duration(clock.now() - at),
        moment=_moment,
        with_times=_with_times,
    )
    environment.tests["web_address"] = wording.is_web_address
    return environment
