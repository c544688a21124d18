"""The team's launchers, as the dashboard reaches them. One that is down or hangs holds up no other."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from counsel.config.paths import Paths
from counsel.control.client import NotRunning
from counsel.control.protocol import encode_request, short_address
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.types import Json

_LONGEST_ANSWER = 16 * MIB
_VIEW_SECONDS = 5.0
_OVERVIEW_KEPT_SECONDS = 10.0  # some things change with time alone
_ACTION_SECONDS = 45.0  # undoing a change waits up to 30 s for the lock on memory


class NotAnswering(CounselError):
    pass


@dataclass
class _Unchanged:
    """A stretch of time in which an agent has told of no change, so that its overview can be used again."""

    overviews: dict[str, tuple[float, Json]] = field(
        default_factory=dict
    )  # by viewer, with when it was asked


class Launchers:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._probes: dict[str, asyncio.Task[None]] = {}  # of those that hang
        self._unchanged: dict[str, _Unchanged] = {}  # of those whose changes are followed

    def names(self) -> list[str]:
        return self._paths.agent_names()

    async def views(
        self, page: str, only: str | None = None, *, user_id: str = "", **options: Any
    ) -> list[Json]:
        """One for each agent, as that owner may see it. With `only`, the others give just their overview."""
        wanted = (
            self.view(name, page, user_id=user_id, **options)
            if only in (None, name) and page != "overview"
            else self._overview(name, user_id)
            for name in self.names()
        )
        return list(await asyncio.gather(*wanted))

    async def view(self, name: str, page: str, *, user_id: str = "", **options: Any) -> Json:
        """`is_up` says whether there is more than a name, a state and a problem."""
        try:
            if name in self._probes:
                raise NotAnswering(_hangs(name))
            params = {"page": page, "options": options, "user_id": user_id}
            return {"is_up": True, **await self._request(name, "dashboard_view", params, _VIEW_SECONDS)}
        except NotRunning as error:
            return _unavailable(name, "down", error)
        except NotAnswering as error:
            if name not in self._probes:
                self._probes[name] = asyncio.create_task(self._wait_for_life(name))
            return _unavailable(name, "not answering", error)
        except CounselError as error:
            if page == "overview":
                return _unavailable(name, "unavailable", error)
            return await self.view(name, "overview", user_id=user_id) | {"error": str(error)}

    async def act(self, name: str, action: str, user_id: str, user_name: str, fields: dict[str, str]) -> str:
        params = {"action": action, "user_id": user_id, "user_name": user_name, "fields": fields}
        return str(await self._request(name, "dashboard_act", params, _ACTION_SECONDS))

    async def changes(self, name: str) -> AsyncGenerator[None]:
        """Yields whenever the agent has something new to show."""
        try:
            async with aclosing(self._frames(name, "dashboard_changes", {})) as frames:
                async for _ in frames:
                    self._unchanged[name] = _Unchanged()
                    yield
        finally:
            self._unchanged.pop(name, None)

    async def _overview(self, name: str, user_id: str) -> Json:
        """So each step of one agent costs one request, and not one for every agent of the team."""
        kept, now = self._unchanged.get(name, _Unchanged()).overviews, time.monotonic()
        if user_id not in kept or now - kept[user_id][0] > _OVERVIEW_KEPT_SECONDS:
            kept[user_id] = now, await self.view(name, "overview", user_id=user_id)
        return kept[user_id][1]

    async def _wait_for_life(self, name: str) -> None:
        """Until it answers or ends, no page waits for it."""
        try:
            with suppress(CounselError):
                await self._request(name, "dashboard_view", {"page": "overview", "options": {}}, None)
        finally:
            del self._probes[name]

    async def _request(self, name: str, method: str, params: Json, seconds: float | None) -> Any:
        try:
            async with asyncio.timeout(seconds), aclosing(self._frames(name, method, params)) as frames:
                async for frame in frames:
                    return frame["result"]
        except TimeoutError:
            raise NotAnswering(_hangs(name)) from None
        raise NotRunning(f"{name} stopped before it answered.")

    async def _frames(self, name: str, method: str, params: Json) -> AsyncGenerator[Json]:
        try:
            with short_address(self._paths.socket(name)) as address:
                reader, writer = await asyncio.open_unix_connection(address, limit=_LONGEST_ANSWER)
            try:
                writer.write(encode_request(self._paths.socket(name), method, params))
                async for line in reader:
                    if "error" in (frame := json.loads(line)):
                        raise CounselError(frame["error"])
                    yield frame
            finally:
                writer.close()
        except PermissionError:
            raise CounselError(f"No permission to reach {name}. Use sudo.") from None
        except OSError:
            raise NotRunning(f"{name} is not running. See why with: counselctl doctor {name}") from None
        except ValueError:
            raise CounselError(f"The answer of {name} was cut off, or too large. Try again.") from None


def _hangs(name: str) -> str:
    return f"{name} does not answer. See: journalctl -u counsel@{name}"


def _unavailable(name: str, state: str, error: CounselError) -> Json:
    return {"name": name, "is_up": False, "state": state, "healthy": False, "problems": [str(error)]}
