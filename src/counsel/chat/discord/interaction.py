"""Discord's slash commands, clicks and forms."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from counsel.chat.discord import encoding
from counsel.chat.discord.rest import Rest
from counsel.chat.interaction import Command, Interaction
from counsel.core.audiences import Audience
from counsel.core.components import Row
from counsel.core.errors import CounselError
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.redaction import Redactor
from counsel.core.splitting import fit
from counsel.core.types import Json

_COMMAND, _COMPONENT, _FORM = KINDS = 2, 3, 5
_MESSAGE, _DEFER_MESSAGE, _DEFER_UPDATE, _UPDATE, _MODAL = 4, 5, 6, 7, 9
_PRIVATE = 64
_TEXT_FIELD = "the-text"
_OPTION_TYPES: dict[type, int] = {str: 3, int: 4, bool: 5, float: 10}
_ACKNOWLEDGE_AFTER = 1.5  # Discord allows three seconds, network included


class DiscordInteraction(Interaction):
    """Discord takes one first answer through a callback, and any later ones through a webhook."""

    def __init__(self, rest: Rest, redactor: Redactor, raw: Json) -> None:
        member, data, message = (raw.get(key) or {} for key in ("member", "data", "message"))
        user, subcommand = member.get("user") or raw["user"], next(iter(data.get("options", [])), Json())
        prefix, _, argument = str(data.get("custom_id", "")).partition(":")
        super().__init__(
            id=raw["id"],
            user_id=user["id"],
            user_name=user["username"],
            roles=frozenset([*member["roles"], raw["guild_id"]] if member else ()),
            chat_id=raw["channel_id"],
            server_id=raw.get("guild_id"),
            audience=Audience(raw["channel_id"]),
            acknowledge_after=_ACKNOWLEDGE_AFTER,
            is_command=raw["type"] == _COMMAND,
            subcommand=subcommand.get("name", ""),
            options={option["name"]: option["value"] for option in subcommand.get("options", [])},
            prefix=prefix,
            argument=argument,
            values=data.get("values", []),
            message_id=message.get("id"),
            message_text=message.get("content", ""),
            message_has_files=bool(message.get("attachments")),
            message_is_edited=bool(message.get("edited_timestamp")),
        )
        self.raw = raw
        self.fields: Json = dict(_form_fields(data.get("components", [])))
        if _TEXT_FIELD in self.fields:
            self.values = [self.fields[_TEXT_FIELD] or ""]
        self._rest = rest
        self._redactor = redactor
        self._lock = asyncio.Lock()
        self.is_acknowledged = False

    async def reply(self, text: str, *, private: bool = True, components: Sequence[Row] = ()) -> None:
        await self.reply_with(
            {"content": text, "components": encoding.components(components)}, private=private
        )

    async def update(self, text: str | None = None, *, components: Sequence[Row] = ()) -> None:
        content = {} if text is None else {"content": text}
        await self.update_with({**content, "components": encoding.components(components)})

    async def ask_for_text(self, form_id: str, title: str, label: str) -> None:
        field = {"type": 4, "custom_id": _TEXT_FIELD, "style": 2, "required": False, "max_length": 2000}
        labelled = {"type": 18, "label": fit(label, 45), "component": field}
        await self.show_modal({"custom_id": form_id, "title": fit(title, 45), "components": [labelled]})

    async def reply_with(self, body: Json, *, private: bool = True) -> None:
        body = self._checked({"content": "", **body, "flags": _PRIVATE * private})
        async with self._lock:
            if not await self._answer(_MESSAGE, body):
                await self._webhook("POST", "", body)

    async def update_with(self, body: Json) -> None:
        body = self._checked(body)
        async with self._lock:
            if not await self._answer(_UPDATE, body):
                await self._webhook("PATCH", "/messages/@original", body)

    async def show_modal(self, modal: Json) -> None:
        async with self._lock:
            if self.raw["type"] == _FORM or not await self._answer(_MODAL, modal):
                raise CounselError("A form must be the first answer to a click, and cannot answer a form.")

    async def acknowledge(self) -> None:
        async with self._lock:
            if self.message_id:
                await self._answer(_DEFER_UPDATE, {})
            else:
                await self._answer(_DEFER_MESSAGE, {"flags": _PRIVATE})

    def _checked(self, body: Json) -> Json:
        """Secrets are masked before the text is cut, so that no part of one is left."""
        if "content" in body:
            body = {**body, "content": fit(self._redactor.mask(body["content"]), MESSAGE_UNITS)}
        return {"allowed_mentions": {"parse": []}, **body}

    async def _answer(self, kind: int, data: Json) -> bool:
        """Give the first answer. Return False if one has been given already."""
        if self.is_acknowledged:
            return False
        await self._rest.request(
            "POST",
            "/interactions/{webhook_id}/{webhook_token}/callback",
            webhook_id=self.id,
            webhook_token=self.raw["token"],
            json={"type": kind, **({"data": data} if data else {})},
        )
        self.is_acknowledged = True
        return True

    async def _webhook(self, method: str, suffix: str, body: Json) -> None:
        await self._rest.request(
            method,
            "/webhooks/{webhook_id}/{webhook_token}" + suffix,
            webhook_id=self.raw["application_id"],
            webhook_token=self.raw["token"],
            json=body,
        )


def slash_command(agent: str, commands: Sequence[Command]) -> Json:
    def subcommand(command: Command) -> Json:
        options = [
            {"type": _OPTION_TYPES[option.kind], "name": option.name, "description": option.description}
            | ({"required": True} if option.is_required else {})
            for option in command.options
        ]
        return {"type": 1, "name": command.name, "description": command.description, "options": options}

    return {
        "type": 1,
        "name": agent,
        "description": f"Control {agent}",
        "options": list(map(subcommand, commands)),
    }


def _form_fields(components: list[Json]) -> Iterator[tuple[str, Any]]:
    for component in components:
        if "custom_id" in component:
            yield component["custom_id"], component.get("value", component.get("values"))
        inner = [component["component"]] if "component" in component else component.get("components", [])
        yield from _form_fields(inner)
