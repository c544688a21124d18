"""What makes a step destructive besides deleting. Each check runs when it is saved and again when it runs."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from counsel.chat import permissions
from counsel.core.types import is_snowflake
from counsel.features.registry.server import Server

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
    if gained := _listed(permissions.bits(params.permissions or ()) & ~int(old.get("permissions", 0))):
        yield Danger(f"grants {gained} to the role {server.name_of(role_id) if role_id else params.name}")


async def of_membership(server: Server, params: Any) -> AsyncIterator[Danger]:
    """A role that a template names is judged when it is known."""
    if not is_snowflake(params.role_id):
        return
    held = int((await server.roles()).get(params.role_id, {}).get("permissions", 0))
    held |= permissions.allowed_anywhere((await server.channels()).values(), params.role_id)
    commands = "the right to command this agent" * (params.role_id in server.runtime.config.policy.roles)
    if powers := ", ".join(filter(None, (_listed(held), commands))):
        yield Danger(f"changes who has the role {server.name_of(params.role_id)}, with {powers}")


async def of_new_overwrites(server: Server, params: Any) -> AsyncIterator[Danger]:
    for overwrite in params.overwrites:
        if gained := _listed(permissions.bits(overwrite.allow)):
            yield Danger(f"grants {gained} in {params.name} to {server.name_of(overwrite.id)}")


async def of_overwrite(server: Server, params: Any) -> AsyncIterator[Danger]:
    """Lifting a denial grants as surely as allowing does."""
    holder = params.role_id or params.user_id
    present = (await server.channels()).get(params.channel_id, {}).get("permission_overwrites", ())
    old = next((item for item in present if item["id"] == holder), {"allow": 0, "deny": 0})
    allow, deny = (permissions.bits(getattr(params, side, ())) for side in ("allow", "deny"))
    lifted, place = int(old["deny"]) & ~deny, server.name_of(params.channel_id)
    if gained := _listed(allow & ~int(old["allow"]) | lifted):
        yield Danger(f"grants {gained} in {place} to {server.name_of(holder)}")
    if holder == server.id and lifted & _VIEW:
        yield Danger(f"opens the private channel {place} to everyone", params.channel_id)
