"""`help`: what the person who asks can do."""

from counsel.chat.interaction import Interaction
from counsel.core.askers import Powers
from counsel.core.costs import dollars
from counsel.core.routing import Sender
from counsel.runtime.runtime import Runtime

_POWERS = {
    Powers.FULL: "You have full powers: I can change files, run commands, delegate and schedule for you.",
    Powers.REPORT: "You have `powers: report`: I read and answer for you. Anything else needs an approver.",
}


class Help:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def show(self, interaction: Interaction) -> None:
        runtime, config = self._runtime, self._runtime.config
        roles = interaction.roles or await runtime.chat.directory.roles_of(interaction.user_id)
        sender = await runtime.access.standing(interaction.user_id, roles, in_dm=interaction.is_in_dm)
        is_approver = config.is_approver(interaction.user_id, roles)
        if sender is Sender.STRANGER:
            approving = " You can answer my requests for approval." * is_approver
            await interaction.reply(f"You are not listed, so I do no work for you. Ask an owner.{approving}")
            return
        rights = runtime.people.rights(await runtime.people.asker_of(interaction))
        lines = ["Mention me, reply to me or send me a DM.", _POWERS[rights.powers]]
        if rights.daily_usd:
            lines.append(f"Your work may cost {dollars(rights.daily_usd)} a day.")
        lines.append(
            "You can approve my requests, and stop anybody's work."
            if is_approver
            else "You can stop your own work."
        )
        commands = runtime.interactions.open_to(sender, is_approver, is_guest=interaction.audience.is_guest)
        lines += [f"`/{config.name} {command.name}` {command.description}" for command in commands]
        await interaction.reply("\n".join(lines))
