"""Who looks at the dashboard. They get the text of a private chat only if they can see that chat."""

from contextlib import suppress
from dataclasses import dataclass, field

from counsel.core.askers import OPERATOR
from counsel.core.audiences import HIDDEN, TEAM, Audience, may_read
from counsel.core.errors import CounselError
from counsel.core.tasks import TaskRecord, hidden
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime


@dataclass
class Viewer:
    runtime: Runtime
    id: str  # empty for an operator who signed in with `counselctl web --link`, and acts as the team
    name: str = ""
    _seen: dict[str, bool] = field(default_factory=dict)

    @property
    def signature(self) -> dict[str, str]:
        """The parameters with which a control method is told who acts."""
        return {"by": self.name, "by_id": self.id or OPERATOR.id}

    async def may_read(self, chat_id: str, audience_key: str | None = None) -> bool:
        """`audience_key` is that under which the text was stored, if one was."""
        audiences = self.runtime.audiences
        if may_read(TEAM, Audience.from_key(audience_key) if audience_key else audiences.of(chat_id)):
            return True
        if chat_id not in self._seen:
            self._seen[chat_id] = False
            with suppress(CounselError):
                self._seen[chat_id] = await audiences.can_see(self.id, chat_id)
        return self._seen[chat_id]

    async def unseen_chats(self) -> list[str]:
        rows = self.runtime.turn_log.private_chats()
        return [chat_id for chat_id, audience in rows if not await self.may_read(chat_id, audience)]

    async def turn(self, turn: Json | None) -> Json | None:
        """Its time and its cost always show."""
        if turn is None or await self.may_read(turn["chat_id"], turn["audience"]):
            return turn
        text = {"lines": [], "left_out": 0, "later": None, "step": None, "result": "", "asker": None}
        return turn | {"chat": "a private chat", **text}

    async def entry(self, entry: Json) -> Json:
        is_shown = await self.may_read(entry["chat_id"], entry["audience"])
        return (
            entry
            if is_shown
            else entry | {"chat": "a private chat", "user": "", "text": HIDDEN, "reason": ""}
        )

    async def requests(self, requests: list[Json]) -> list[Json]:
        """Those that are theirs to answer. An asker may have let one into an approver's DM."""
        return [
            request
            for request in requests
            if await self.may_read(request["chat_id"], request["audience"])
            or await self.may_read(request["shown_in"], request["audience"])
        ]

    async def hosts(self, hosts: list[Json]) -> list[Json]:
        return [host for host in hosts if not host["chat_id"] or await self.may_read(host["chat_id"])]

    async def schedule(self, schedule: Json) -> Json:
        if await self.may_read(schedule["chat_id"], schedule["audience"]):
            return schedule
        return schedule | {"key": HIDDEN, "prompt": "", "if": None, "model": None, "last_outcome": None}

    async def goal(self, goal: Json) -> Json:
        if await self.may_read(goal["chat_id"], goal["audience"]):
            return goal | {"link": self.runtime.chat.link(goal["chat_id"]) if goal["chat_id"] else None}
        rounds = [each | {"report": "", "output": ""} for each in goal["rounds"]]
        return goal | {"key": HIDDEN, "note": "", "prompt": "", "check": None, "rounds": rounds}

    async def task(self, task: TaskRecord) -> TaskRecord:
        return task if await self.may_read(task["thread_id"]) else hidden(task)
