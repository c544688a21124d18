"""Kinds that change roles, and who has them."""

from counsel.chat.discord.permissions import bits
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.fields import Color, Id, Name, Permissions
from counsel.features.chat.registry.kinds import dangers
from counsel.features.chat.registry.kinds.channels import given
from counsel.features.chat.registry.kinds.table import kind
from counsel.features.chat.registry.run import Run
from counsel.features.chat.registry.server import MEMBER, ROLE

_SETTINGS = ("name", "permissions", "color", "hoist", "mentionable")


@kind(gives=("id", "name", "mention"), makes="structure", risks=dangers.of_role)
async def role_create(
    run: Run,
    name: Name,
    permissions: Permissions = (),
    color: Color | None = None,
    hoist: bool = False,
    mentionable: bool = False,
) -> Json:
    """`hoist` lists its members apart."""
    body = given(
        name=name, permissions=str(bits(permissions)), color=color, hoist=hoist, mentionable=mentionable
    )
    role = await run.server.request("POST", "/roles", body)
    return {"id": role["id"], "name": role["name"], "mention": f"<@&{role['id']}>"}


@kind(target="role_id", one_of=_SETTINGS, risks=dangers.of_role, is_repeatable=True)
async def role_edit(
    run: Run,
    role_id: Id,
    name: Name | None = None,
    permissions: Permissions | None = None,
    color: Color | None = None,
    hoist: bool | None = None,
    mentionable: bool | None = None,
) -> None:
    """Change what is given. `permissions` replaces them all."""
    value = None if permissions is None else str(bits(permissions))
    body = given(name=name, permissions=value, color=color, hoist=hoist, mentionable=mentionable)
    await run.server.request("PATCH", ROLE, body, role_id=role_id)


@kind(target="role_id", deletes=True)
async def role_delete(run: Run, role_id: Id) -> None:
    """Delete a role."""
    await run.server.request("DELETE", ROLE, role_id=role_id)


async def _set(run: Run, role_id: str, user_id: str, *, held: bool) -> None:
    run.parts.caused(user_id, role_id, run.state.chain)
    await run.server.request("PUT" if held else "DELETE", MEMBER + ROLE, user_id=user_id, role_id=role_id)
    run.member = None


@kind(risks=dangers.of_membership, is_repeatable=True)
async def member_role_add(run: Run, role_id: Id, user_id: Id = "{{user.id}}") -> None:
    """Give a member a role, which must be below the bot's own."""
    await _set(run, role_id, user_id, held=True)


@kind(risks=dangers.of_membership, is_repeatable=True)
async def member_role_remove(run: Run, role_id: Id, user_id: Id = "{{user.id}}") -> None:
    """Take a role from a member."""
    await _set(run, role_id, user_id, held=False)


@kind(gives=("change",), risks=dangers.of_membership)
async def member_role_toggle(run: Run, role_id: Id, user_id: Id = "{{user.id}}") -> Json:
    """`change` is added or removed."""
    if (member := await run.server.member(user_id)) is None:
        raise CounselError(f"{user_id} is not a member of the server.")
    await _set(run, role_id, user_id, held=(held := role_id not in member["roles"]))
    return {"change": "added" if held else "removed"}
