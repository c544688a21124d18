"""Works with one repository through the REST API of GitHub or Gitea, which are nearly the same."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import aiohttp
from yarl import URL

from counsel.config.keys.events import Followed
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.payloads import text_at
from counsel.core.types import Json
from counsel.proxy.upstream import Upstream

_PAGE_SIZE = 50  # the most that Gitea gives by default
_MOST_PAGES = 200
_LARGEST_ANSWER = 16 * MIB
_CACHE_BYTES = 2 * MIB
_WRITERS = ("write", "admin", "owner")


class ForgeError(CounselError):
    def __init__(self, text: str, status: int = 0, wait: float = 0) -> None:
        super().__init__(text)
        self.status = status
        self.wait = wait  # seconds, if it asked us to slow down

    @property
    def is_final(self) -> bool:
        """Whether the same request would be refused again."""
        return 300 <= self.status < 500 and not self.wait


@dataclass(frozen=True)
class _Page:
    etag: str
    body: bytes
    has_next: bool


def api_of(followed: Followed) -> tuple[str, str]:
    """Return the API's address, and the repository as OWNER/NAME."""
    site, owner, name = followed.url.rsplit("/", 2)
    if followed.forge != "github":
        return f"{site}/api/v1", f"{owner}/{name}"
    is_public = urlsplit(site).hostname == "github.com"
    return "https://api.github.com" if is_public else f"{site}/api/v3", f"{owner}/{name}"


def time_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


class Forge:
    """It lasts from poll to poll, so that an unchanged page costs a conditional request."""

    def __init__(self, followed: Followed, token: str, upstream: Upstream) -> None:
        self._upstream = upstream
        self.is_github = followed.forge == "github"
        self._api, self.repository = api_of(followed)
        self.url = followed.url
        self._token = token
        self._session: aiohttp.ClientSession | None = None
        self._earlier: dict[str, _Page] = {}
        self._pages: dict[str, _Page] = {}
        self.time = 0.0  # by the forge's clock, at its last answer
        self.scopes: set[str] | None = None  # of a classic token of GitHub, at its last answer

    async def __aenter__(self) -> "Forge":
        self._earlier, self._pages = self._pages, {}
        headers = {
            "Authorization": f"token {self._token}",
            "Accept": "application/json",
            "User-Agent": "Counsel",
        }
        self._session = aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(60))
        return self

    async def __aexit__(self, *_: object) -> None:
        assert self._session
        await self._session.close()
        self._earlier = {}

    async def login(self) -> str:
        return str((await self._get(f"{self._api}/user"))[0]["login"])

    async def one(self, path: str) -> Any:
        return (await self._get(f"{self._api}/repos/{self.repository}/{path}"))[0]

    async def settings(self) -> Json:
        """Return the repository itself, with its `default_branch` and our `permissions`."""
        found: Json = (await self._get(f"{self._api}/repos/{self.repository}"))[0]
        return found

    async def web_page(self, path: str) -> Any:
        """Return JSON that the repository's web pages load, for what the API lacks."""
        return (await self._get(f"{self.url}/{path}"))[0]

    async def send(self, method: str, path: str, body: Json) -> Any:
        """Change something. A refusal raises ForgeError with the forge's own words."""
        return await self._send(method, f"{self._api}/repos/{self.repository}/{path}", body)

    async def graphql(self, query: str, **variables: object) -> Json:
        """Only GitHub has it."""
        url = f"{self._api.removesuffix('/v3')}/graphql"
        answer = await self._send("POST", url, {"query": query, "variables": variables})
        if not isinstance(answer, dict) or answer.get("errors") or not answer.get("data"):
            is_limited = "RATE_LIMIT" in (said := text_at(answer, "errors.type", "errors.message"))
            raise ForgeError(f"{url} refused a query: {said}", 400, 60.0 * is_limited)
        data: Json = answer["data"]
        return data

    async def every(self, path: str, inside: str | None = None, **query: str) -> list[Json]:
        """Return the items of all pages. `inside` names the field that has them, if one does."""
        items: list[Json] = []
        for number in range(1, _MOST_PAGES + 1):
            paging = {"per_page" if self.is_github else "limit": _PAGE_SIZE, "page": number}
            url = f"{self._api}/repos/{self.repository}/{path}?{urlencode(query | paging)}"
            answer, has_next = await self._get(url)
            page = (answer[inside] if inside else answer) or []
            # Some of Gitea's lists have pages but no Link header, and some ignore the page number.
            if not page or page[0] in items[:1]:
                return items
            items += page
            # A full page keeps its ETag when a next one appears, so its stored Link header may be stale.
            if self.is_github and not has_next and len(page) < _PAGE_SIZE:
                return items
        raise ForgeError(f"{path} has more than {_MOST_PAGES} pages.")

    async def may_write(self, login: str) -> bool | None:
        """Return None if the forge does not let our account know."""
        try:
            answer = await self.one(f"collaborators/{quote(login, safe='')}/permission")
            return answer["permission"] in _WRITERS
        except ForgeError as error:
            if error.wait or error.status not in (403, 404):
                raise
            if error.status == 404:
                return False
        # Gitea tells only a repository's admins. Its assignees are the writers, and the readers in teams.
        if self.is_github or await self._has_teams():
            return None
        return any(user["login"] == login for user in await self.one("assignees"))

    async def _has_teams(self) -> bool:
        try:
            await self.one("teams")
        except ForgeError as error:
            if error.wait or error.status not in (403, 404, 405):
                raise
            return error.status != 405  # its answer for a repository that no organisation owns
        return True

    async def _send(self, method: str, url: str, body: Json) -> Any:
        assert self._session
        try:
            async with self._session.request(
                method, url, json=body, **self._upstream.options(URL(url))
            ) as answer:
                content = await answer.read()
                found: Any = None
                with suppress(ValueError):
                    found = json.loads(content)
                if answer.status < 300:
                    return found
                said = shorten(text_at(found, "message") or answer.reason or "", 300)
                is_limited = answer.status == 429 or "rate limit" in said
                raise ForgeError(
                    f"The forge answered {answer.status}: {said}", answer.status, 60.0 * is_limited
                )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ForgeError(f"{self._api} did not answer: {error or 'it took too long'}.") from None

    async def _get(self, url: str) -> tuple[Any, bool]:
        page = await self._fetch(url, self._pages.get(url) or self._earlier.get(url))
        if page.etag and len(page.body) + sum(len(kept.body) for kept in self._pages.values()) < _CACHE_BYTES:
            self._pages[url] = page
        try:
            return json.loads(page.body), page.has_next
        except ValueError:
            raise ForgeError(f"{url} did not answer in JSON. Check `url` and `kind`.", 400) from None

    async def _fetch(self, url: str, known: _Page | None) -> _Page:
        assert self._session
        headers = {"If-None-Match": known.etag} if known else {}
        try:
            options = self._upstream.options(URL(url))  # they follow no redirect
            async with self._session.get(url, headers=headers, **options) as answer:
                self.time = time.time()
                with suppress(KeyError, ValueError):
                    self.time = parsedate_to_datetime(answer.headers["Date"]).timestamp()
                if (scopes := answer.headers.get("X-OAuth-Scopes")) is not None:
                    self.scopes = set(scopes.replace(",", " ").split())
                if known and answer.status == 304:
                    return known
                if answer.status != 200:
                    raise await self._refusal(url, answer)
                body = bytearray()
                async for chunk in answer.content.iter_any():
                    if len(body := body + chunk) > _LARGEST_ANSWER:
                        raise ForgeError(f"{url} answered with more than {_LARGEST_ANSWER // MIB} MiB.")
                return _Page(answer.headers.get("ETag", ""), bytes(body), "next" in answer.links)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ForgeError(f"{self._api} did not answer: {error or 'it took too long'}.") from None

    async def _refusal(self, url: str, answer: aiohttp.ClientResponse) -> ForgeError:
        # GitHub's secondary limit can be a 403 that only its message tells from a lack of access.
        is_limited = answer.status == 429 or b"rate limit" in await answer.content.read(1000)
        headers, wait = answer.headers, 60.0 * is_limited
        with suppress(KeyError, ValueError):
            if "Retry-After" in headers:
                wait = float(headers["Retry-After"])
            elif headers["X-RateLimit-Remaining"] == "0":
                wait = max(1.0, float(headers["X-RateLimit-Reset"]) - self.time)
        if wait:
            advice = "Its rate limit is reached. If that recurs, raise `every`."
        elif answer.status < 400:
            advice = "The repository has moved. Correct `url`."
        elif answer.status < 500:
            advice = "Check `url`, and that the token may read the repository, its issues and its own user."
        else:
            advice = "It is tried again."
        return ForgeError(f"{url.partition('?')[0]} answered {answer.status}. {advice}", answer.status, wait)
