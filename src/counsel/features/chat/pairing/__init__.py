"""`allow.dms: pairing`: a stranger's DM gets a code, and an owner's approval admits them to that DM."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.control.records import PairingList, Person
from counsel.core import markup
from counsel.core.components import Button, rows
from counsel.core.routing import Sender, Verdict
from counsel.core.types import NOTICE_MARK, Message
from counsel.features.chat.pairing.pairings import Pairings, who
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import MessageSeen

_MOST_LISTED = 15
_OUTCOMES = {"approve": "is paired", "deny": "was denied", "revoke": "is no longer paired"}


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("pairing", Path(__file__).with_name("migrations"))
    pairings = Pairings(runtime)
    runtime.access.dm_guests = pairings.guests
    actions: dict[str, Callable[[str, str], Person]] = {
        "approve": pairings.approve,
        "deny": pairings.deny,
        "revoke": pairings.revoke,
    }

    def may_ask(message: Message, verdict: Verdict) -> bool:
        is_stranger = verdict.sender is Sender.STRANGER and not message.is_bot
        return is_stranger and message.chat.is_dm and pairings.is_on

    def explain(message: Message, verdict: Verdict) -> Verdict:
        if may_ask(message, verdict):
            rule = f"the sender is not paired; see `counselctl pairing {runtime.config.name}`"
            return replace(verdict, rule=rule)
        return verdict

    def seen(event: MessageSeen) -> None:
        if event.live and may_ask(event.message, event.verdict):
            pairings.request(event.message)

    def act(action: str, argument: str, owner: str) -> str:
        return f"{who(**actions[action](argument, owner))} {_OUTCOMES[action]}."

    async def clicked(action: str, interaction: Interaction) -> None:
        outcome = act(action, interaction.argument, interaction.user_id)
        await interaction.update(f"{NOTICE_MARK}{outcome} Decided by {markup.person(interaction.user_id)}.")

    async def command(
        interaction: Interaction,
        approve: Annotated[str, "The code to approve"] = "",
        deny: Annotated[str, "The code to deny"] = "",
        revoke: Annotated[str, "The name or id of a paired person"] = "",
    ) -> None:
        given = {"approve": approve, "deny": deny, "revoke": revoke}
        outcomes = [act(action, value, interaction.user_id) for action, value in given.items() if value]
        if outcomes:
            await interaction.reply("\n".join(outcomes))
        else:
            text, buttons = _overview(pairings.listing(), runtime.config.name)
            await interaction.reply(text, components=rows(*buttons))

    runtime.signals.on(MessageSeen, seen)
    runtime.plugs.routers.add("pairing", explain)
    runtime.interactions.command(
        "pairing", "List, approve or revoke who may send DMs", command, who=Who.OWNER
    )
    runtime.plugs.control.add("pairing", pairings.listing)
    for name, action in actions.items():
        runtime.interactions.component(f"pairing-{name}", partial(clicked, name), who=Who.OWNER)
        runtime.plugs.control.add(f"pairing_{name}", action)


def _overview(listing: PairingList, agent: str) -> tuple[str, list[Button]]:
    lines = [] if listing["enabled"] else ["Pairing is off. `allow.dms: pairing` turns it on."]
    buttons = []
    for request in listing["waiting"]:
        lines.append(f"Waiting: {who(request['user_id'], request['user_name'])}, code `{request['code']}`")
        buttons.append(Button(f"Approve {request['code']}", f"pairing-approve:{request['code']}", "success"))
    for person in listing["paired"][-_MOST_LISTED:]:
        lines.append(f"Paired: {who(person['user_id'], person['user_name'])}")
        buttons.append(Button(f"Revoke {person['user_name']}", f"pairing-revoke:{person['user_id']}"))
    if len(listing["paired"]) > _MOST_LISTED:
        lines.append(f"`counselctl pairing {agent}` lists all {len(listing['paired'])}.")
    return "\n".join(lines) or "Nobody is paired, and nobody waits.", buttons
