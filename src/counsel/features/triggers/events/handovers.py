"""The issues that the agent has been given in one repository, and its word on each that it has taken it."""

import logging
from dataclasses import asdict, replace

from counsel.core.log import log
from counsel.core.payloads import text_at
from counsel.features.triggers.events.news import ANSWERS, Handover, News
from counsel.forges.client import Forge, ForgeError, time_of
from counsel.forges.signatures import signed
from counsel.store.database import Database


class Handovers:
    def __init__(self, db: Database, url: str) -> None:
        self._db, self._key = db, f"handed:{url}"
        self.by_issue = {int(number): Handover(**kept) for number, kept in (db.get(self._key) or {}).items()}

    def note(self, news: News) -> None:
        earlier = self.by_issue.pop(news.issue, None)
        if new := news.handover:
            # A label and an assignment can come together, and need one answer.
            is_same = (
                earlier and earlier.is_answered and (earlier.text, earlier.is_withheld) == (new.text, False)
            )
            self.by_issue[news.issue] = replace(new, is_answered=bool(is_same))
        if new or earlier:
            self._save()

    async def answer(self, forge: Forge, login: str, agent: str) -> None:
        """It looks for its own comment first, since a crash can come between posting and noting that."""
        for number, handover in list(self.by_issue.items()):
            if handover.is_answered:
                continue
            path, text = f"issues/{number}/comments", signed(ANSWERS[handover.is_withheld], agent)
            await self._db.synced()
            try:
                if not any(
                    (text_at(comment, "user.login"), comment["body"]) == (login, text)
                    and time_of(comment["created_at"]) >= handover.at
                    for comment in await forge.every(path)
                ):
                    await forge.send("POST", path, {"body": text})
            except ForgeError as error:
                log("follow", f"Could not comment on issue {number}. {error}", logging.WARNING)
                if not error.is_final:
                    return  # the next poll tries again
            self.by_issue[number] = replace(handover, is_answered=True)
            self._save()

    def _save(self) -> None:
        self._db.put(self._key, {number: asdict(handover) for number, handover in self.by_issue.items()})
