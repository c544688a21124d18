"""Commands, clicks, shortcuts and forms: what an app is sent, and the ways in which it may answer."""

import secrets
from dataclasses import dataclass, field

from counsel.core.types import Json
from counsel.testing.slack import blocks, text
from counsel.testing.slack.sockets import ACK_WITHIN, Sockets
from counsel.testing.slack.world import TEAM, ApiError, App, Channel, Message, User, World

_MOST_RESPONSES, _RESPOND_WITHIN = 5, 1800


@dataclass
class Interaction:
    app: App
    user: User
    channel: Channel
    began: float
    clicked: Message | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(12))  # its trigger id, and ends its URL
    is_acknowledged: bool = False
    responses: int = 0
    messages: list[Message] = field(default_factory=list)
    view: Json | None = None

    def note(self, message: Message) -> None:
        self.messages = [*(other for other in self.messages if other is not message), message]


class Interactions:
    def __init__(self, world: World, sockets: Sockets) -> None:
        self._world, self._sockets = world, sockets
        self._by_key: dict[str, Interaction] = {}

    def begin(
        self, app: App, user: User, channel: Channel, payload: Json, clicked: Message | None = None
    ) -> Interaction:
        begun = Interaction(app, user, channel, self._world.clock.elapsed, clicked)
        self._by_key[begun.key] = begun
        payload = {"api_app_id": app.app_id, "trigger_id": begun.key, **payload}
        if "view" not in payload:
            payload["response_url"] = f"{self._world.base_url}/actions/{TEAM}/{begun.key}"
        name = {"im": "directmessage", "group": "privategroup"}.get(channel.kind, channel.name)
        if "command" in payload:
            payload |= {"team_id": TEAM, "user_id": user.id, "user_name": user.name}
            payload |= {"channel_id": channel.id, "channel_name": name}
        else:
            payload["user"] = {"id": user.id, "username": user.name, "name": user.name, "team_id": user.team}
            payload["team"] = {"id": TEAM, "domain": "local-workspace"}
            if "view" not in payload:
                payload["channel"] = {"id": channel.id, "name": name}

        def on_ack(answer: Json) -> None:
            begun.is_acknowledged = True
            if "command" in payload and (answer.get("text") or answer.get("blocks")):
                self._show(begun, answer)

        if "command" in payload or app.is_interactive:
            kind = "slash_commands" if "command" in payload else "interactive"
            self._sockets.send_interaction(app, kind, payload, on_ack)
        return begun

    def respond(self, key: str, body: Json) -> None:
        """A POST to a `response_url`."""
        if not (interaction := self._by_key.get(key)):
            raise ApiError("invalid_token")
        if self._world.clock.elapsed > interaction.began + _RESPOND_WITHIN:
            raise ApiError("expired_url")
        interaction.responses += 1
        if interaction.responses > _MOST_RESPONSES:
            raise ApiError("used_url")
        self._show(interaction, body)

    def open_view(self, app: App, trigger_id: str, view: Json) -> Json:
        interaction = self._by_key.get(trigger_id)
        if not interaction or interaction.app is not app:
            raise ApiError("invalid_trigger_id")
        if interaction.view:
            raise ApiError("exchanged_trigger_id")
        if self._world.clock.elapsed > interaction.began + ACK_WITHIN:
            raise ApiError("expired_trigger_id")
        blocks.check_view(view)
        ids = {"id": self._world.new_id("V"), "team_id": TEAM, "app_id": app.app_id, "bot_id": app.bot_id}
        defaults = {"private_metadata": "", "callback_id": ""}
        interaction.view = defaults | view | ids | {"blocks": blocks.with_ids(view.get("blocks", []))}
        return interaction.view

    def note(self, message: Message) -> None:
        """Count a message that the Web API showed to one person, or changed after a click, as an answer."""
        for interaction in reversed(self._by_key.values()):
            is_for_user = interaction.user.id == message.only_for and interaction.channel is message.channel
            if interaction.app.id == message.user.id and (is_for_user or interaction.clicked is message):
                interaction.note(message)
                return

    def _show(self, interaction: Interaction, body: Json) -> None:
        world = self._world
        original = interaction.clicked or next(iter(interaction.messages), None)
        if original and original.ts not in original.channel.messages:
            original = None
        if body.get("delete_original") in (True, "true"):
            if original:
                world.delete(original)
            return
        content = text.sent(body)
        if not content.shown and "blocks" not in content.fields:
            raise ApiError("no_text")
        # The answer to a click replaces the clicked message, for everybody, unless it says otherwise.
        if original and body.get("replace_original", bool(interaction.clicked)) in (True, "true"):

            def replace() -> None:
                kept = {key: value for key, value in original.body.items() if key == "metadata"}
                original.body, original.shown = kept | content.fields, content.shown

            world.change(original, replace)
            interaction.note(original)
            return
        message = Message(interaction.channel, world.users[interaction.app.id], content.fields, content.shown)
        message.pinged, message.thread_ts = content.pinged, body.get("thread_ts") or ""
        message.only_for = "" if body.get("response_type") == "in_channel" else interaction.user.id
        interaction.note(world.post(message))
