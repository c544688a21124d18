"""What makes a step destructive besides deleting. Each check runs when it is saved and again when it runs."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from counsel.chat.discord import permissions
from counsel.chat.discord.ids import is_snowflake
from counsel.features.chat.registry.kinds.access import gives_access
from counsel.features.chat.registry.server import Server

POWERFUL = permissions.bits(
    """administrator manage_guild manage_roles manage_channels manage_webhooks manage_messages manage_threads
    manage_nicknames manage_expressions manage_events kick_members ban_members moderate_members
    mention_everyone view_audit_log mute_members deafen_members move_members""".split()  # noqa: SIM905
)
_VIEW = permissions.bits(["view_channel"])


@dataclass(frozen=True)
class Danger:
    text: str  # begins with a verb
    target: str | None = None  # a flow that made this needs no confirmation


def _listed(value: int) -> str:
    return ", ".join(permissions.names(value & POWERFUL))


async def of_role(server: Server, params: Any) -> AsyncIterator[Danger]:
    role_id = getattr(params, "role_id", None)
    old = (await server.roles()).get(role_id, {}) if role_id and params.permissions else {}
    added = permissions.bits(params.permissions or ()) & ~int(old.get("permissions", 0))
    if gained := _listed(added):
        yield Danger(f"grants {gained} to the role {server.name_of(role_id) if role_id else params.name}")
    if role_id == server.id and added & _VIEW:
        yield Danger("opens to everyone each channel that does not deny them view_channel")


async def of_membership(server: Server, params: Any) -> AsyncIterator[Danger]:
    """A role that a template names is judged when it is known."""
    if not is_snowflake(params.role_id):
        return
    held = int((await server.roles()).get(params.role_id, {}).get("permissions", 0))
    held |= permissions.allowed_anywhere((await server.channels()).values(), params.role_id)
    commands = "the right to command an agent or approve its actions" * gives_access(
        server.runtime.config, params.role_id
    )
    if powers := ", ".join(filter(None, (_listed(held), commands))):
        yield Danger(f"changes who has the role {server.name_of(params.role_id)}, with {powers}")


async def of_new_overwrites(server: Server, params: Any) -> AsyncIterator[Danger]:
    for overwrite in params.overwrites:
        if gained := _listed(permissions.bits(overwrite.allow)):
            yield Danger(f"grants {gained} in {params.name} to {server.name_of(overwrite.id)}")


async def of_overwrite(server: Server, params: Any) -> AsyncIterator[Danger]:
    """Lifting a denial grants as surely as allowing does. In Discord, `allow` wins over `deny`."""
    holder = params.role_id or params.user_id
    present = (await server.channels()).get(params.channel_id, {}).get("permission_overwrites", ())
    old = next((item for item in present if item["id"] == holder), {"allow": 0, "deny": 0})
    allow, deny = (permissions.bits(getattr(params, side, ())) for side in ("allow", "deny"))
    lifted, place = int(old["deny"]) & ~deny, server.name_of(params.channel_id)
    added = allow & ~int(old["allow"])
    if gained := _listed(added | lifted):
        yield Danger(f"grants {gained} in {place} to {server.name_of(holder)}")
    if holder == server.id:
        hidden = int(old["deny"]) | ~int((await server.role(holder))["permissions"])
        if (lifted | added & hidden) & _VIEW:
            yield Danger(f"opens the private channel {place} to everyone", params.channel_id)
