"""Slack's slash commands, clicks and forms."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from counsel.chat.interaction import Command, Interaction
from counsel.chat.slack import commands, encoding, ids, mrkdwn
from counsel.chat.slack.api import Api
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.history import History, thread_ts_of
from counsel.chat.slack.manifest import SHORTCUT
from counsel.chat.slack.reading import Reader
from counsel.chat.slack.sending import Sender
from counsel.config.load import Config
from counsel.core.audiences import Audience
from counsel.core.components import NOBODY, Row
from counsel.core.errors import CounselError, Refused
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.splitting import fit
from counsel.core.types import Json

_FORM = "counsel_form"
_FIELD, _OPTIONS = "field", "options"
_LONGEST_TITLE = 24


@dataclass(kw_only=True)
class SlackInteraction(Interaction):
    """Its envelope is acknowledged at once, so every answer is a request of its own."""

    api: Api
    directory: Directory
    sender: Sender
    trigger_id: str | None = None  # lets it open a form, for three seconds
    response_url: str | None = None
    is_on_private_answer: bool = False

    async def reply(self, text: str, *, private: bool = True, components: Sequence[Row] = ()) -> None:
        """Where the bot is not a member, it can answer only at the address that came with the command."""
        text, (channel, thread_ts) = self._fitted(text), ids.split(self.chat_id)
        try:
            if private:
                body = await self._private_body(text, components)
                if thread_ts and not await self._has_replies():
                    thread_ts = None  # Slack shows such a message only in a thread that has begun
                await self.api.call(
                    "chat.postEphemeral", channel=channel, thread_ts=thread_ts, user=self.user_id, **body
                )
            else:
                controls = encoding.controls(components, self.chat_id)
                facts = {"buttons": encoding.ids_of(components), "answers_a_click": True}
                await self.sender.post(self.chat_id, text, NOBODY, controls, **facts)
        except Refused:
            if not self.response_url:
                raise
            body = await self._private_body(text, components)
            await self.api.respond(
                self.response_url, {**body, "response_type": "ephemeral", "replace_original": False}
            )

    async def _has_replies(self) -> bool:
        with suppress(Refused):
            return bool((await self.sender.history.one(self.chat_id, self.chat_id)).get("reply_count"))
        return True  # its first message is deleted, and only replies keep such a thread

    async def update(self, text: str | None = None, *, components: Sequence[Row] = ()) -> None:
        text = text and self._fitted(text)
        if self.is_on_private_answer and self.response_url:
            body = await self._private_body(self.message_text if text is None else text, components)
            await self.api.respond(self.response_url, {**body, "replace_original": True})
        elif self.message_id:
            controls = encoding.controls(components, self.chat_id), encoding.ids_of(components)
            await self.sender.edit(self.chat_id, self.message_id, text, NOBODY, controls)

    async def acknowledge(self) -> None:
        pass

    async def ask_for_text(self, form_id: str, title: str, label: str) -> None:
        element = {"type": "plain_text_input", "multiline": True}
        about = {
            "id": form_id,
            "message_id": self.message_id,
            "response_url": self.response_url,
            "is_private": self.is_on_private_answer,
        }
        await self.open_form(_FORM, title, [_input(_FIELD, label, element) | {"optional": True}], about)

    async def open_form(self, kind: str, title: str, blocks: list[Json], about: Json) -> None:
        """`about` comes back with the submission, which by itself names no chat."""
        if self.trigger_id is None:
            raise CounselError("A form must be the first answer to a click, and cannot answer a form.")
        view = {
            "type": "modal",
            "callback_id": kind,
            "title": encoding.plain(title, _LONGEST_TITLE),
            "submit": encoding.plain("Send"),
            "blocks": blocks,
            "private_metadata": json.dumps({"chat_id": self.chat_id, **about}),
        }
        await self.api.call("views.open", trigger_id=self.trigger_id, view=view)

    def _fitted(self, text: str) -> str:
        """Secrets are masked before the text is cut, so that no part of one is left."""
        return fit(self.api.redactor.mask(text), 2 * MESSAGE_UNITS)

    async def _private_body(self, text: str, components: Sequence[Row]) -> Json:
        await self.directory.learn_names(text)
        return encoding.message(
            text, NOBODY, self.directory, encoding.controls(components, self.chat_id, text)
        )


@dataclass(kw_only=True)
class Interactions:
    """Reads each of Slack's payloads as an interaction. None means that it has been answered here."""

    config: Callable[[], Config]
    api: Api
    directory: Directory
    history: History
    reader: Reader
    sender: Sender
    _commands: Sequence[Command] = ()
    _has_commands: asyncio.Event = field(default_factory=asyncio.Event)

    def publish(self, commands: Sequence[Command]) -> None:
        self._commands = commands
        self._has_commands.set()

    async def commands(self) -> Sequence[Command]:
        """They are published a moment after the first connection."""
        await self._has_commands.wait()
        return self._commands

    async def slash_command(self, payload: Json) -> Interaction | None:
        interaction = self._new(payload["trigger_id"], payload["user_id"], payload["channel_id"], payload)
        return await self._as_command(interaction, mrkdwn.to_markup(payload.get("text", "")))

    async def typed_command(self, channel: str, message: Json, line: str) -> Interaction | None:
        chat_id = ids.join(channel, thread_ts_of(message))
        return await self._as_command(
            self._new(ids.join(channel, message["ts"]), message["user"], chat_id), line
        )

    async def interactive(self, payload: Json) -> Interaction | None:
        match payload["type"]:
            case "block_actions" if payload["container"].get("channel_id"):
                return await self._click(payload)
            case "view_submission":
                return await self._submission(payload)
            case "message_action":
                await self._offer_commands(payload)
        return None

    async def _click(self, payload: Json) -> Interaction:
        action, container = payload["actions"][0], payload["container"]
        channel, chat_id = container["channel_id"], action["block_id"].partition(":")[0]
        click = self._new(
            payload["trigger_id"],
            payload["user"]["id"],
            chat_id if ids.channel_of(chat_id) == channel else channel,
            payload,
        )
        click.prefix, _, click.argument = action["action_id"].partition(":")
        click.values = [option["value"] for option in action.get("selected_options", ())]
        click.message_id = ids.join(channel, container["message_ts"])
        if container.get("is_ephemeral"):
            click.is_on_private_answer, click.message_text = True, action.get("value", "")
        else:
            await self._describe_message(click, payload.get("message") or {})
        return click

    async def _submission(self, payload: Json) -> Interaction | None:
        view = payload["view"]
        about, state = json.loads(view["private_metadata"]), view["state"]["values"]
        form = self._new(view["id"], payload["user"]["id"], about["chat_id"], about)
        if view["callback_id"] == SHORTCUT:
            name = state[_FIELD][_FIELD]["selected_option"]["value"]
            options = state.get(_OPTIONS, {}).get(_OPTIONS, {}).get("value") or ""
            return await self._as_command(form, f"{name} {options}")
        form.prefix, _, form.argument = about["id"].partition(":")
        form.values = [state[_FIELD][_FIELD]["value"] or ""]
        form.message_id, form.is_on_private_answer = about["message_id"], about["is_private"]
        if not form.is_on_private_answer:
            await self._describe_message(form, {})
        return form

    async def _offer_commands(self, payload: Json) -> None:
        """The entry in a message's menu acts on the conversation that the message belongs to."""
        channel, message = payload["channel"]["id"], payload["message"]
        is_dm = channel.startswith("D")
        chat_id = ids.join(
            channel, thread_ts_of(message) if is_dm else message.get("thread_ts", message["ts"])
        )
        choices = [
            {"text": encoding.plain(f"{command.name}: {command.description}"), "value": command.name}
            for command in await self.commands()
        ]
        blocks = [
            _input(_FIELD, "Command", {"type": "static_select", "options": choices}),
            _input(_OPTIONS, "Options, such as name:sonnet", {"type": "plain_text_input"})
            | {"optional": True},
        ]
        shortcut = self._new(payload["trigger_id"], payload["user"]["id"], chat_id, payload)
        about = {"response_url": shortcut.response_url}
        await shortcut.open_form(SHORTCUT, f"/{self.config().name}", blocks, about)

    async def _describe_message(self, interaction: SlackInteraction, payload: Json) -> None:
        with suppress(Refused):
            if not encoding.facts_of(payload):
                payload = await self.history.one(interaction.chat_id, interaction.message_id or "")
            if message := await self.reader.read(ids.channel_of(interaction.chat_id), payload):
                interaction.message_text, interaction.message_is_edited = message.markup, message.is_edited
                interaction.message_has_files = bool(message.attachments)

    async def _as_command(self, interaction: SlackInteraction, line: str) -> Interaction | None:
        try:
            interaction.subcommand, interaction.options = commands.parse(
                line, self.config().name, await self.commands()
            )
        except CounselError as error:
            await interaction.reply(str(error))
            return None
        interaction.is_command = True
        return interaction

    def _new(self, id_: str, user_id: str, chat_id: str, payload: Json | None = None) -> SlackInteraction:
        payload = payload or {}
        return SlackInteraction(
            id=id_,
            user_id=user_id,
            user_name=self.directory.name_of(user_id) or user_id,
            roles=self.directory.groups_of(user_id),
            chat_id=chat_id,
            server_id=None if chat_id.startswith("D") else self.config().team.server,
            audience=Audience(ids.channel_of(chat_id)),
            acknowledge_after=0,
            api=self.api,
            directory=self.directory,
            sender=self.sender,
            trigger_id=payload.get("trigger_id"),
            response_url=payload.get("response_url"),
        )


def _input(name: str, label: str, element: dict[str, Any]) -> Json:
    element = {**element, "action_id": name}
    return {"type": "input", "block_id": name, "label": encoding.plain(label, 2000), "element": element}
