"""Setting the local Slack up: its people, apps, channels and faults."""

import asyncio
import math
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from aiohttp import web

from counsel.core.limits import MIB
from counsel.core.types import Json
from counsel.testing.serving import LoopbackServer
from counsel.testing.slack.front import Call, Fault, Front
from counsel.testing.slack.interactions import Interactions
from counsel.testing.slack.methods import ALL_SCOPES, Methods
from counsel.testing.slack.sockets import Sockets
from counsel.testing.slack.world import OTHER_TEAM, TEAM, App, Group, User, World


class Server:
    def __init__(self, port: int = 0) -> None:
        self.world = World()
        self.sockets = Sockets(self.world)
        self.interactions = Interactions(self.world, self.sockets)
        self.methods = Methods(self.world, self.sockets, self.interactions)
        self.front = Front(self.world, self.methods, self.interactions)
        app = web.Application(client_max_size=200 * MIB)
        app.router.add_route("*", "/api/{method}", self.front.api)
        app.router.add_post("/actions/{team}/{key}", self.front.respond)
        app.router.add_post("/upload/v1/{id}", self.front.upload)
        app.router.add_get(f"/files-pri/{TEAM}-{{id}}/{{name:.*}}", self.front.download)
        app.router.add_get("/signin", self.front.sign_in)
        app.router.add_get("/link/", self.sockets.serve)
        self._server = LoopbackServer(app, port)
        self._retrying = asyncio.run_coroutine_threadsafe(self.sockets.retry_forever(), self._server.loop)
        self.world.base_url = f"http://127.0.0.1:{self._server.port}"
        self.api_url = f"{self.world.base_url}/api/"
        self.server_id, self.owner, self.bots = TEAM, self.world.owner.id, self.world.apps

    def close(self) -> None:
        self._server.close()

    @contextmanager
    def backend(self) -> Iterator[World]:
        """The workspace itself, for what the methods here do not cover."""
        with self.world.lock:
            yield self.world

    def add_bot(self, name: str, *, joined: bool = True, manifest: Json | None = None) -> App:
        """Install an app. Without a manifest it has every scope and event. `joined`: see `add_channel`."""
        with self.backend() as world:
            user = self._add_user(name, is_bot=True)
            app = self.bots[name] = App(name, user.id, user.bot_id, user.app_id)
            app.app_token = f"xapp-1-{app.app_id}-local-{secrets.token_hex(16)}"
            app.scopes, app.commands = set(ALL_SCOPES), {f"/{name}"}
            if manifest:
                self.reinstall(name, manifest)
            world.emit({"type": "team_join", "user": user.to_json()}, set(world.users) - {user.id})
            if joined:
                self.invite(name)
        return app

    def reinstall(self, name: str, manifest: Json) -> None:
        """Give an app exactly the scopes, events, commands and shortcuts of a manifest."""
        app, settings, features = self.bots[name], manifest["settings"], manifest.get("features", {})
        assert settings.get("socket_mode_enabled"), "the local Slack sends events only by Socket Mode"
        app.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        app.events = set(settings.get("event_subscriptions", {}).get("bot_events", ()))
        app.is_interactive = settings.get("interactivity", {}).get("is_enabled", False)
        app.commands = {command["command"] for command in features.get("slash_commands", ())}
        app.shortcuts = {item["name"]: item["callback_id"] for item in features.get("shortcuts", ())}

    def invite(self, name: str) -> None:
        """Add a bot to every channel that takes newcomers."""
        self._welcome(self.bots[name].id)

    def kick(self, name: str) -> None:
        """Uninstall an app, which revokes its tokens."""
        app = self.bots[name]
        with self.backend() as world:
            world.emit({"type": "tokens_revoked", "tokens": {"bot": [app.id]}}, [app.id])
            world.emit({"type": "app_uninstalled"}, [app.id])
            app.is_revoked = True
            self.sockets.drop(app, "link_disabled")

    def add_person(
        self,
        name: str,
        roles: Iterable[str] = (),
        *,
        is_bot: bool = False,
        is_guest: bool = False,
        is_external: bool = False,
    ) -> str:
        """`roles` are user groups. A guest, or somebody of another organisation, is in no channel yet."""
        with self.backend() as world:
            user = self._add_user(name, is_bot=is_bot)
            user.is_guest, user.team = is_guest, OTHER_TEAM if is_external else TEAM
            if not is_external:
                world.emit({"type": "team_join", "user": user.to_json()})
            if not is_guest and not is_external:
                self._welcome(user.id)
            self.set_roles(user.id, roles)
        return user.id

    def remove_person(self, user: str) -> None:
        """Deactivate an account."""
        with self.backend() as world:
            world.users[user].is_deleted = True
            self.set_roles(user, ())
            for channel in world.channels.values():
                if user in channel.members and channel.kind in ("channel", "group"):
                    channel.members.remove(user)
            world.emit({"type": "user_change", "user": world.users[user].to_json()})

    def add_role(self, name: str, permissions: int = 0) -> str:
        """A user group. It grants nothing on Slack, so `permissions` is ignored."""
        with self.backend() as world:
            group = Group(world.new_id("S"), name)
            world.groups[group.id] = group
            world.emit({"type": "subteam_created", "subteam": group.to_json()})
        return group.id

    def set_roles(self, user: str, roles: Iterable[str]) -> None:
        wanted = set(roles)
        with self.backend() as world:
            for group in world.groups.values():
                if (is_added := group.id in wanted) != (user in group.users):
                    (group.users.append if is_added else group.users.remove)(user)
                    change = {"added_users": [user] * is_added, "removed_users": [user] * (not is_added)}
                    world.emit({"type": "subteam_members_changed", "subteam_id": group.id, **change})
                    world.emit({"type": "subteam_updated", "subteam": group.to_json()})

    def add_channel(
        self, name: str, kind: Literal["text", "private"] = "text", *, members: Iterable[str] | None = None
    ) -> str:
        """Without `members`, every bot and full member is in it, and later ones are added, as on Discord."""
        with self.backend() as world:
            own = (u for u in world.users.values() if u.team == TEAM and not u.is_guest and not u.is_deleted)
            everybody = [user.id for user in own if user.id != "USLACKBOT"]
            inside = everybody if members is None else members
            channel = world.add_channel(name, {"text": "channel", "private": "group"}[kind], inside)
            channel.takes_newcomers = members is None
        return channel.id

    def join(self, channel_id: str, user: str) -> None:
        """Add somebody to a channel. If they are of another organisation, the channel becomes shared."""
        with self.backend() as world:
            channel = world.channels[channel_id]
            if world.users[user].team != TEAM and not channel.is_shared:
                channel.is_shared = True
                event = {"type": "channel_shared", "connected_team_id": OTHER_TEAM, "channel": channel_id}
                world.emit(event, channel.members)
            world.join(channel, user)

    def leave(self, channel_id: str, user: str) -> None:
        with self.backend() as world:
            world.leave(world.channels[channel_id], user)

    def dm(self, bot: str, user: str | None = None, *others: str) -> str:
        """The chat between a bot and a person, by default the owner. With `others` it is a group DM."""
        with self.backend() as world:
            return world.direct([self.bots[bot].id, user or self.owner, *others]).id

    def deny(self, chat_id: str, user: str, *permissions: str) -> None:
        """`view_channel` makes a channel private, without the user. `send_messages` stops their posts."""
        assert set(permissions) <= {"view_channel", "send_messages"}, "Slack has no such permission"
        with self.backend() as world:
            channel = world.channels[chat_id]
            (channel.may_not_post.add if "send_messages" in permissions else channel.may_not_post.discard)(
                user
            )
            if "view_channel" in permissions:
                channel.kind = "group"  # Slack tells an ordinary app nothing of this
                channel.kept_out.add(user)
                world.leave(channel, user)
            elif user in channel.kept_out:
                channel.kept_out.remove(user)
                world.join(channel, user)

    def last_event(self, bot: str) -> None:
        """Slack does not number its events. See `has_delivered`."""

    def has_delivered(self, bot: str) -> bool:
        """Whether the bot has acknowledged all that its connection was sent, and its files are shown."""
        with self.world.lock:
            return not self.sockets.is_awaiting(self.bots[bot]) and not self.methods.files_being_shared

    def calls(self, method: str = "", containing: str = "") -> list[Call]:
        """The requests to the Web API so far, such as `calls("", "chat.postMessage")`."""
        with self.world.lock:
            calls = list(self.front.calls)
        return [
            c for c in calls if any(method in ("", verb) and containing in path for verb, path in c.names)
        ]

    def fail(
        self,
        method: str,
        path: str,
        status: int | None,
        *,
        times: float = 1,
        code: str = "",
        bot: str | None = None,
    ) -> Fault:
        """`path` is a glob, such as `chat.*`. Status 200 gives `ok: false` with the error `code`.

        With no status the call takes effect, but its answer is lost.
        """
        with self.world.lock:
            self.front.faults = [fault for fault in self.front.faults if fault.times > 0]
            self.front.faults.append(fault := Fault(method, path, status, times, code, bot))
        return fault

    @contextmanager
    def failing(self, method: str, path: str, status: int | None, *, code: str = "") -> Iterator[None]:
        fault = self.fail(method, path, status, times=math.inf, code=code)
        try:
            yield
        finally:
            fault.times = 0

    def drop_gateway(self, bot: str | None = None, *, resumable: bool = False) -> None:
        """End Socket Mode connections. If `resumable`, Slack first asks for a new one."""
        with self.world.lock:
            self.sockets.drop(self.bots[bot] if bot else None, "refresh_requested" if resumable else "")

    def warn(self, bot: str | None = None) -> None:
        """Send the warning that comes some seconds before Slack ends a connection."""
        with self.world.lock:
            for connection in self.sockets.connections:
                if bot in (None, connection.app.name):
                    connection.send({"type": "disconnect", "reason": "warning"})

    def mute_gateway(self) -> None:
        """Open connections stay open, but get no more envelopes or pongs."""
        with self.world.lock:
            for connection in self.sockets.connections:
                connection.is_mute = True

    @contextmanager
    def down(self) -> Iterator[None]:
        """No bot can reach Slack. People still can."""
        self.front.is_down = self.sockets.is_down = True
        self.drop_gateway()
        try:
            yield
        finally:
            self.front.is_down = self.sockets.is_down = False

    def _add_user(self, name: str, *, is_bot: bool) -> User:
        user = User(self.world.new_id("U"), name, is_bot=is_bot)
        if is_bot:
            user.bot_id, user.app_id = self.world.new_id("B"), self.world.new_id("A")
        self.world.users[user.id] = user
        return user

    def _welcome(self, user: str) -> None:
        with self.backend() as world:
            for channel in world.channels.values():
                if channel.takes_newcomers and user not in channel.kept_out:
                    world.join(channel, user)
