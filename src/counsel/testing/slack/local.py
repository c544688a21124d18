"""Using the local Slack as a person would: writing, clicking and reading."""

import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from counsel.core.types import Json
from counsel.testing.discord.records import Answer, Posted
from counsel.testing.slack.blocks import nodes_in
from counsel.testing.slack.methods import new_file
from counsel.testing.slack.server import Server
from counsel.testing.slack.text import EMOJI, typed
from counsel.testing.slack.world import App, Channel, Message, permalink
from counsel.testing.waiting import until

_NOT_WRITTEN = ("channel_join", "tombstone")


@dataclass(frozen=True)
class SlackPosted(Posted):
    """Its `text` is what a person reads in its blocks. Its `raw` is the message as the Web API gives it."""

    @property
    def buttons(self) -> dict[str, str]:
        found = (node for node in nodes_in(self.raw.get("blocks")) if node.get("type") == "button")
        return {
            button["text"]["text"]: button.get("action_id", "") for button in found if "url" not in button
        }

    @property
    def link(self) -> str:
        channel_id, thread_ts = _split(self.chat_id)
        return permalink(channel_id, self.raw["ts"], thread_ts)


class LocalSlack(Server):
    """Whoever acts is the owner, unless `by` gives another user's id.

    As in Counsel, a message's id is `CHANNEL-TS` without the dot. A thread has its first message's id.
    """

    def say(
        self,
        chat_id: str,
        text: str = "",
        *,
        by: str | None = None,
        reply_to: str | None = None,
        files: Mapping[str, bytes] | None = None,
        **more: Any,
    ) -> Posted:
        """A reply goes into the thread of the message that it answers. `more` are fields of the message."""
        return self._write(reply_to or chat_id, text, by, files or {}, {}, more)

    def speak(
        self, chat_id: str, ogg: bytes, seconds: float, *, by: str | None = None, reply_to: str | None = None
    ) -> Posted:
        """A voice clip: no text, and one file that states its length."""
        clip = {"subtype": "slack_audio", "mimetype": "audio/ogg", "duration_ms": round(seconds * 1000)}
        return self._write(reply_to or chat_id, "", by, {"audio_message.ogg": ogg}, clip, {})

    def add_thread(self, parent: str, name: str, *, starter: str | None = None) -> str:
        """A thread hangs on a message. Without a `starter`, Slackbot posts `name` for that."""
        with self.backend() as world:
            return starter or self.say(parent, name, by=world.users["USLACKBOT"].id).id

    def invite_mentioned(self, mention: Posted, bot: str) -> None:
        """Accept Slack's offer to invite a bot that was mentioned outside its channels."""
        with self.backend() as world:
            message, user = self._stored(mention.id), self.bots[bot].id
            world.join(message.channel, user)
            event = world.message_json(message) | {"type": "app_mention", "channel": message.channel.id}
            world.emit(event, [user])

    def edit(self, message: Posted, text: str) -> None:
        with self.backend() as world:
            stored, content = self._stored(message.id), typed(text)

            def change() -> None:
                edited = {"user": stored.user.id, "ts": f"{world.clock.elapsed:.6f}"}
                stored.body, stored.shown = stored.body | content.fields | {"edited": edited}, text

            world.change(stored, change)

    def delete(self, message: Posted) -> None:
        with self.backend() as world:
            world.delete(self._stored(message.id))

    def react(self, message: Posted, emoji: str, *, by: str | None = None) -> None:
        name = next((name for name, known in EMOJI.items() if known == emoji), emoji.strip(":"))
        with self.backend() as world:
            world.react(self._stored(message.id), name, by or self.owner, adds=True)

    def messages(
        self, chat_id: str | None = None, *, by: str | None = None, after: str = "0"
    ) -> list[Posted]:
        """Oldest first, of one chat or all, and of one author or all. A channel's include its threads'."""
        channel_id, thread_ts = _split(chat_id or "")
        with self.backend() as world:
            least = 0 if after == "0" else world.numbers[_split(after)]
            channels = [world.channels[channel_id]] if chat_id else world.channels.values()
            found = [
                message
                for channel in channels
                for message in channel.messages.values()
                if message.number > least and by in (None, message.user.id)
                if thread_ts in ("", message.thread_ts) and message.body.get("subtype") not in _NOT_WRITTEN
            ]
            return [self._posted(message) for message in sorted(found, key=lambda message: message.number)]

    def fresh(self, message: Posted) -> Posted:
        """The message as it is now."""
        with self.backend():
            return self._posted(self._stored(message.id))

    def wait_for(
        self, text: str, chat_id: str | None = None, *, by: str | None = None, after: str = "0"
    ) -> Posted:
        """The first message that holds this text, from `by` or else from any of the bots."""
        authors = [by] if by else [bot.id for bot in self.bots.values()]

        def look() -> Posted | None:
            found = self.messages(chat_id, after=after)
            return next((m for m in found if m.author_id in authors and text in m.text), None)

        return until(look, f"a message with {text!r}")

    def click(self, message: Posted, label: str, *, by: str | None = None) -> Answer:
        """The buttons are those that `message` had when it was looked up, as on a stale screen."""
        action_id = message.buttons[label]
        block, button = next(
            (block, node)
            for block, node in _elements(message.raw["blocks"])
            if node.get("action_id", "") == action_id and node.get("text", {}).get("text") == label
        )
        return self._act(message, block, button, by)

    def select(self, message: Posted, values: Sequence[str], *, by: str | None = None) -> Answer:
        """Choose in the message's first menu."""
        block, menu = next(pair for pair in _elements(message.raw["blocks"]) if "options" in pair[1])
        return self._act(message, block, _chosen(menu, values) | {"action_id": menu["action_id"]}, by)

    def submit(self, opened: Answer, fields: Mapping[str, str]) -> Answer:
        """Fill in the form that a click opened. `fields` go by action id or block id."""
        view, values = opened.modal, {}
        for block in (block for block in view["blocks"] if block["type"] == "input"):
            element = block["element"]
            value = fields.get(element.get("action_id")) or fields.get(block["block_id"])
            assert value or block.get("optional"), f"Slack submits no form without {block['label']['text']}"
            is_menu = "options" in element
            state = _chosen(element, [value or ""]) if is_menu else {"type": element["type"], "value": value}
            values[block["block_id"]] = {element.get("action_id", "a0"): state}
        payload = {
            "type": "view_submission",
            "view": view | {"state": {"values": values}},
            "response_urls": [],
        }
        return self._interact(self._app_of(opened.bot_id), opened.chat_id, opened.user_id, payload)

    def command(
        self, chat_id: str, bot: str, subcommand: str, /, *, by: str | None = None, **options: Any
    ) -> Answer:
        """`/BOT subcommand name=value`. Slack passes on the text as it was typed."""
        assert "-" not in chat_id, "Slack has no slash commands inside a thread; use a shortcut"
        assert f"/{bot}" in self.bots[bot].commands, f"the app has no command /{bot}"
        words = [subcommand, *(f"{name}={shlex.quote(str(value))}" for name, value in options.items())]
        payload = {"command": f"/{bot}", "text": typed(" ".join(words)).fields["text"]}
        return self._interact(self.bots[bot], chat_id, by, payload)

    def shortcut(self, message: Posted, bot: str, name: str, *, by: str | None = None) -> Answer:
        """Choose an app's shortcut in a message's menu."""
        app = self.bots[bot]
        callback_id = name if app.shortcuts is None else app.shortcuts[name]
        payload = {"type": "message_action", "callback_id": callback_id, "message": message.raw}
        return self._interact(app, message.chat_id, by, payload | {"message_ts": message.raw["ts"]})

    def _write(
        self, where: str, text: str, by: str | None, files: Mapping[str, bytes], about_files: Json, more: Json
    ) -> Posted:
        with self.backend() as world:
            user, content = world.users[by or self.owner], typed(text)
            body = content.fields | ({} if user.is_bot else {"client_msg_id": str(uuid.uuid4())})
            body |= ({"subtype": "file_share"} if files else {}) | more
            message = Message(self._channel(where), user, body, text, content.pinged)
            message.thread_ts = _split(where)[1]
            for name, data in files.items():
                message.files.append(file := new_file(world, name, user.id))
                file.data, file.is_complete, file.more = data, True, file.more | about_files
            return self._posted(world.post(message))

    def _act(self, message: Posted, block: Json, action: Json, by: str | None) -> Answer:
        channel_id, thread_ts = _split(message.chat_id)
        container = {"type": "message", "message_ts": message.raw["ts"], "channel_id": channel_id}
        container |= {"is_ephemeral": message.is_private} | ({"thread_ts": thread_ts} if thread_ts else {})
        action = action | {"block_id": block["block_id"], "action_ts": f"{self.world.clock.elapsed:.6f}"}
        payload = {"type": "block_actions", "container": container, "actions": [action]}
        if not message.is_private:  # of an ephemeral message, the app is not sent a copy
            payload["message"] = message.raw
        return self._interact(self._app_of(message.author_id), message.chat_id, by, payload, message)

    def _interact(
        self, app: App, chat_id: str, by: str | None, payload: Json, message: Posted | None = None
    ) -> Answer:
        with self.backend() as world:
            channel, user = self._channel(chat_id), world.users[by or self.owner]
            clicked = channel.messages.get(message.raw["ts"]) if message else None
            begun = self.interactions.begin(app, user, channel, payload, clicked)

        def state() -> tuple[bool, list[Posted], Json | None]:
            with self.backend():
                shown = [self._posted(item) for item in begun.messages if item.ts in channel.messages]
                return begun.is_acknowledged, shown, begun.view

        return Answer(app.id, chat_id, user.id, state)

    def _app_of(self, user_id: str) -> App:
        return next(app for app in self.bots.values() if app.id == user_id)

    def _channel(self, chat_id: str) -> Channel:
        return self.world.channels[_split(chat_id)[0]]

    def _stored(self, message_id: str) -> Message:
        return self._channel(message_id).messages[_split(message_id)[1]]

    def _posted(self, message: Message) -> Posted:
        channel_id = message.channel.id
        return SlackPosted(
            id=_join(channel_id, message.ts),
            chat_id=_join(channel_id, message.thread_ts),
            author_id=message.user.id,
            author=message.user.name,
            text=message.shown,
            files={file.name: file.data or b"" for file in message.files},
            reactions=[EMOJI.get(name, f":{name}:") for name, users in message.reactions.items() if users],
            pinged=message.pinged,
            is_private=bool(message.only_for),
            raw=self.world.message_json(message),
        )


def _join(channel_id: str, ts: str) -> str:
    return f"{channel_id}-{ts.replace('.', '')}" if ts else channel_id


def _split(id_: str) -> tuple[str, str]:
    channel_id, _, digits = id_.partition("-")
    return channel_id, digits and f"{digits[:-6]}.{digits[-6:]}"


def _elements(blocks: list[Json]) -> list[tuple[Json, Json]]:
    """The buttons and menus, each with its block."""
    found = ((block, node) for block in blocks for node in nodes_in(block))
    return [(block, node) for block, node in found if node.get("type") == "button" or "options" in node]


def _chosen(menu: Json, values: Sequence[str]) -> Json:
    options = [option for value in values for option in menu["options"] if option["value"] == value]
    if menu["type"] in ("multi_static_select", "checkboxes"):
        return {"type": menu["type"], "selected_options": options}
    return {"type": menu["type"], "selected_option": options[0] if options else None}
