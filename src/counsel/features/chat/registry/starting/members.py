"""The Server Members intent, and each member's last known roles: Discord's event has only the new ones."""

import asyncio
import json
from contextlib import suppress

from counsel.chat.discord import links
from counsel.chat.discord.adapter import Discord
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.features.chat.registry.server import Server
from counsel.runtime.runtime import Runtime

_INTENT_FLAGS = 1 << 14 | 1 << 15  # of a verified application, and of any other
_PAGE = 1000


class Members:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._db = runtime, runtime.db
        self.lock = asyncio.Lock()  # changes wait while the list is being read
        self.are_known = False

    @property
    def advice(self) -> str:
        return (
            "The registry's member triggers cannot fire: the Server Members intent is off. Turn it on "
            f"at {links.bot_page(Discord.of(self._runtime.chat).gateway.application_id)}, then: "
            f"systemctl reload counsel@{self._runtime.config.name}"
        )

    def problem(self) -> str | None:
        return self.advice if Discord.of(self._runtime.chat).gateway.members_intent_refused else None

    def tell_if_refused(self) -> None:
        if problem := self.problem():
            self._runtime.delivery.tell_owners(problem, key=f"registry-intent:{int(clock.now() // DAY)}")

    async def warning(self) -> str | None:
        with suppress(CounselError):
            application = await Discord.of(self._runtime.chat).rest.request("GET", "/applications/@me")
            return None if application.get("flags", 0) & _INTENT_FLAGS else self.advice
        return None

    async def learn(self) -> None:
        async with self.lock:
            self.forget()
            after, server = "0", Server(self._runtime)
            while after:
                page = await server.request("GET", "/members", query={"limit": _PAGE, "after": after})
                with self._db.transaction():
                    for member in page:
                        self.swap(member["user"]["id"], member["roles"])
                after = page[-1]["user"]["id"] if len(page) == _PAGE else ""
            self.are_known = True

    def forget(self) -> None:
        self.are_known = False
        self._db.execute("DELETE FROM registry_members")

    def swap(self, user_id: str, roles: list[str] | None) -> set[str] | None:
        """Returns the roles before. None stands for somebody who is not known as a member."""
        before = self._db.value("DELETE FROM registry_members WHERE user_id = ? RETURNING roles", user_id)
        if roles is not None:
            self._db.execute("INSERT INTO registry_members VALUES (?, ?)", user_id, json.dumps(roles))
        return None if before is None else set(json.loads(before))
