"""Kinds that write to people."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from counsel.chat.discord.adapter import Discord
from counsel.chat.discord.ids import is_snowflake
from counsel.config.values import Many, Section
from counsel.config.yamlfile import texts_in
from counsel.core.errors import CounselError
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.types import NOTICE_MARK, Json
from counsel.features.chat.registry.definitions import origins, templates, widgets
from counsel.features.chat.registry.definitions.fields import Color, Id, Key, MessageId, Value, at_most
from counsel.features.chat.registry.kinds.table import kind
from counsel.features.chat.registry.run import PRIVATE, Run
from counsel.features.chat.registry.server import CHANNEL
from counsel.runtime.rendering import unmarked

Content = Annotated[str, at_most(MESSAGE_UNITS)]
Data = dict[Key, Value] | None

_MENTION = re.compile(r"<@([!&]?)([0-9]{1,20})>")
_BODY = ("content", "embed", "components")
_SENT = ("id", "channel_id", "link")


class EmbedField(Section):
    name: Annotated[str, at_most(256, blank=False)]
    value: Annotated[str, at_most(1024)]
    inline: bool = False


class Embed(Section):
    title: Annotated[str, at_most(256)] | None = None
    description: Annotated[str, at_most(4096)] | None = None
    color: Color | None = None
    fields: tuple[EmbedField, ...] = Field((), max_length=25)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        size = sum(len(text) for _, text in texts_in(self.model_dump(mode="json")))
        if not 0 < size <= 6000:
            raise ValueError("an embed needs some text, and holds 6000 characters in all")
        return self


def _body(
    run: Run, content: str | None, embed: Embed | None, keys: tuple[str, ...] | None, data: Data
) -> Json:
    body = with_pings(run, content) if content is not None else {"allowed_mentions": {"parse": []}}
    if embed:
        body["embeds"] = [embed.model_dump(mode="json", exclude_none=True)]
    if keys is not None:
        body["components"] = widgets.rows([run.component(key) for key in keys], run.hand_on(data))
    return body


def with_pings(run: Run, content: str) -> Json:
    """Only a mention that the author of the action wrote pings. One in a member's text wakes no teammate."""
    config, directory = run.runtime.config, Discord.of(run.runtime.chat).directory

    def harmless(name: str) -> str:
        value = run.lookup(name) or ""
        is_mention = name.endswith(".mention") and name.partition(".")[0] not in origins.OPEN
        return value if is_mention or is_snowflake(value) else " " * bool(value)

    source = run.op.params.get("content", "")
    written = source if run.op.is_literal else templates.render(source, harmless)
    meant = {id_: sigil for sigil, id_ in _MENTION.findall(written)}

    def defuse(mention: re.Match[str]) -> str:
        bot = (directory.role(mention[2]) or ("", mention[2]))[1]
        is_smuggled = mention[2] not in meant and bot in config.policy.teammates
        return mention[0].replace("<@", "(@").replace(">", ")") if is_smuggled else mention[0]

    pings = config.agent.pings
    allowed = {
        "parse": ["everyone"] if pings.everyone and re.search("@everyone|@here", written) else [],
        "users": [id_ for id_, sigil in meant.items() if sigil != "&"][:100],
        "roles": [id_ for id_, sigil in meant.items() if sigil == "&" and id_ in pings.roles],
    }
    return {"content": unmarked(_MENTION.sub(defuse, content)), "allowed_mentions": allowed}


async def _send(run: Run, channel_id: str, body: Json, server: str) -> Json:
    sent = await run.post(channel_id, body)
    link = f"https://discord.com/channels/{server}/{channel_id}/{sent['id']}"
    return {"id": sent["id"], "channel_id": channel_id, "link": link}


async def _reach(run: Run, channel_id: str) -> None:
    if not (run.state.token and channel_id == run.lookup("channel.id")):  # a click may come from any DM
        await run.runtime.access.reach(channel_id)


@kind(gives=_SENT, makes="message", one_of=_BODY, is_repeatable=True)
async def message_send(
    run: Run,
    content: Content | None = None,
    channel_id: Id = "{{channel.id}}",
    embed: Embed | None = None,
    components: Many[Key] | None = None,
    data: Data = None,
    reply_to: MessageId | None = None,
) -> Json:
    """Post. `data` is kept with the components, whose actions read it as {{data.NAME}}."""
    await _reach(run, channel_id)
    body = _body(run, content, embed, components, data)
    if reply_to:
        body["message_reference"] = {"message_id": reply_to, "fail_if_not_exists": False}
    return await _send(run, channel_id, body, run.server.id)


@kind(one_of=_BODY, is_repeatable=True)
async def message_edit(
    run: Run,
    content: Content | None = None,
    channel_id: Id = "{{channel.id}}",
    message_id: MessageId = "{{message.id}}",
    embed: Embed | None = None,
    components: Many[Key] | None = None,
    data: Data = None,
) -> None:
    """Change what is given in one of the bot's messages. `components: []` removes its buttons."""
    body, click = _body(run, content, embed, components, data), run.interaction
    if click and click.message_id == message_id and click.raw["message"].get("flags", 0) & PRIVATE:
        if run.has_replied:
            raise CounselError("A private message can be edited only before reply_private. Swap the steps.")
        body.setdefault("components", click.raw["message"].get("components", []))
        await click.update_with(body)
        return
    await _reach(run, channel_id)
    if (await Discord.of(run.runtime.chat).rest.on_message("GET", channel_id, message_id))[
        "content"
    ].startswith(NOTICE_MARK):
        raise CounselError("Counsel's own notices cannot be edited.")
    await Discord.of(run.runtime.chat).rest.on_message("PATCH", channel_id, message_id, body)


@kind(target="message_id", deletes=True)
async def message_delete(
    run: Run, channel_id: Id = "{{channel.id}}", message_id: MessageId = "{{message.id}}"
) -> None:
    """Delete a message."""
    await run.server.request(
        "DELETE", CHANNEL + "/messages/{message_id}", channel_id=channel_id, message_id=message_id
    )


@kind(is_repeatable=True)
async def message_pin(
    run: Run,
    channel_id: Id = "{{channel.id}}",
    message_id: MessageId = "{{message.id}}",
    remove: bool = False,
) -> None:
    """Pin a message, or unpin it."""
    await _reach(run, channel_id)
    path = CHANNEL + "/messages/pins/{message_id}"
    await run.server.request(
        "DELETE" if remove else "PUT", path, channel_id=channel_id, message_id=message_id
    )


@kind(is_repeatable=True)
async def message_react(
    run: Run,
    emoji: Annotated[str, at_most(80, blank=False)],
    channel_id: Id = "{{channel.id}}",
    message_id: MessageId = "{{message.id}}",
    remove: bool = False,
) -> None:
    """Add the bot's reaction, or take it back."""
    await _reach(run, channel_id)
    await Discord.of(run.runtime.chat).rest.react(channel_id, message_id, emoji, remove=remove)


@kind(one_of=_BODY, needs_click=True)
async def reply_private(
    run: Run,
    content: Content | None = None,
    embed: Embed | None = None,
    components: Many[Key] | None = None,
    data: Data = None,
) -> None:
    """Answer a click or form so that only that member sees it. After 14 minutes it goes by DM."""
    await run.tell(_body(run, content, embed, components, data) | {"allowed_mentions": {"parse": []}})


@kind(gives=_SENT, one_of=_BODY, is_repeatable=True)
async def dm_send(
    run: Run,
    content: Content | None = None,
    user_id: Id = "{{user.id}}",
    embed: Embed | None = None,
    components: Many[Key] | None = None,
    data: Data = None,
) -> Json:
    """Write to a member. Many have DMs off, so mark the step `optional`."""
    if await run.server.member(user_id) is None:
        raise CounselError(f"{user_id} is not a member of the server.")
    chat = await Discord.of(run.runtime.chat).rest.open_dm(user_id)
    return await _send(run, chat["id"], _body(run, content, embed, components, data), "@me")


@kind(needs_click=True)
async def modal_open(run: Run, modal: Key, data: Data = None) -> None:
    """Show a form. It must be the first step after a button or select that calls Discord."""
    if run.interaction is None:
        raise CounselError("A form can only answer a click.")
    await run.interaction.show_modal(widgets.form(run.component(modal), run.hand_on(data)))
