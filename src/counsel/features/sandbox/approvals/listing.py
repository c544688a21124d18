"""`/AGENT approvals` and `counselctl approvals`: what waits, what Always has saved, and revoking it."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.control.records import Approvals
from counsel.core import markup
from counsel.core.askers import OPERATOR
from counsel.core.audiences import Audience
from counsel.core.components import Button, rows
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.splitting import split
from counsel.features.sandbox.approvals.cards import one_line
from counsel.features.sandbox.approvals.desk import Desk
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted

REVOKE = "revoke"
_MOST_BUTTONS = 25
_MOST_MESSAGES = 5  # Discord's limit on follow-ups


class Listing:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk

    def own(self) -> Approvals:
        return self._for(None)

    def _for(self, reader: Audience | None) -> Approvals:
        return {"pending": self._desk.pending(reader), "rules": self._desk.saved(reader)}

    def revoke(self, rule_id: str, by_id: str = OPERATOR.id, by: str = OPERATOR.name) -> str:
        if (rule := self._desk.rules.remove(rule_id)) is None:
            name = self._runtime.config.name
            raise CounselError(f"{name} has no saved rule {rule_id[:20]}. List them with /{name} approvals.")
        self._desk.publish()
        self._runtime.signals.emit(Acted(by_id, by, "revoked a saved rule", f"number {rule_id}"))
        log("approval", f"Revoked the saved rule {rule_id}")
        return one_line(self._runtime.redactor.mask(rule))

    async def command(
        self,
        interaction: Interaction,
        revoke: Annotated[int | None, "The number of a saved rule to take back"] = None,
    ) -> None:
        config, own = self._runtime.config, self._for(interaction.audience)
        if rule_id := str(revoke or interaction.argument):
            self.revoke(rule_id, interaction.user_id, interaction.user_name)
            rule = next(saved["rule"] for saved in own["rules"] if str(saved["id"]) == rule_id)
            await interaction.reply(f"Revoked `{one_line(rule)}`.")
            return
        board = Board(config.paths)
        agents = {config.name: own} | {
            mate.name: board.card(mate.name).get("approvals", {}) for mate in config.local_teammates
        }
        *first, last = split("\n".join(_lines(agents)))[:_MOST_MESSAGES]
        for text in first:
            await interaction.reply(text)
        newest = own["rules"][-_MOST_BUTTONS:]
        buttons = (Button(f"Revoke {rule['id']}", f"{REVOKE}:{rule['id']}") for rule in newest)
        await interaction.reply(last, components=rows(*buttons))


def _lines(agents: Mapping[str, Approvals]) -> Iterator[str]:
    pending = [
        f"- **{name}** `{item['what']}` {markup.from_now(item['since'])} {item['link'] or '(not posted yet)'}"
        for name, listed in agents.items()
        for item in listed.get("pending", ())
    ]
    yield from ["**Waiting for an answer**", *pending] if pending else ["Nothing waits for an answer."]
    for name, listed in agents.items():
        if saved := listed.get("rules"):
            yield f"**{name} is always allowed** (take one back with `/{name} approvals revoke:NUMBER`)"
            yield from (f"- {rule['id']}: `{shorten(rule['rule'], 100)}`" for rule in saved)
