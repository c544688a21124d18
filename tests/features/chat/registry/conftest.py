import json

import pytest
import yaml

from counsel.chat.discord.links import MANAGE_PERMISSIONS
from counsel.chat.discord.permissions import bits
from counsel.testing import until
from counsel.testing.team import Agent


class Manager(Agent):
    """An agent with `manage_server`."""

    def tool(self, name, /, **arguments):
        return json.loads(self.call(name, **arguments))

    def load(self, text, *, confirmed=False):
        """As `counselctl registry import`, without its start-up time."""
        source = text if isinstance(text, str) else yaml.safe_dump(text)
        return self.registry("import", source=source, name="f.yaml", why="", confirmed=confirmed)

    def registry(self, verb, /, **arguments):
        return self.control("registry", verb=verb, arguments=arguments)

    def audit(self, about=""):
        """Oldest first."""
        return self.registry("read", what="audit", key=about, limit=1000)[::-1]

    def outcomes(self, ref, count):
        """Of that entry's runs, once so many have ended."""

        def ended():
            found = [row["outcome"] for row in self.audit(f"run {ref} ")]
            return len(found) >= count and "running" not in found and found

        return until(ended, f"{count} runs of {ref}")

    def show(self, *components, **params):
        """Post a message with these components."""
        params = {"channel_id": self.channel, "content": "panel", "components": components, **params}
        made = self.tool("guild_change", kind="message_send", params=params)
        return next(post for post in self.posts() if post.id == made["id"])

    def confirmed(self, kind, **params):
        # A plan quotes names from the gateway. Events come in order, so an answer shows it is up to date.
        self.team.discord.command(self.channel, self.name, "status").acknowledged()
        token = self.tool("plan", kind=kind, params=params)["token"]
        self.registry("answer", token=token, confirmed=True)
        return token

    def channels(self):
        return {found["name"]: found for found in self.tool("guild_snapshot")["channels"]}

    def roles(self):
        return {found["name"]: found for found in self.tool("guild_snapshot")["roles_highest_first"]}

    def roles_of(self, user):
        with self.team.discord.backend() as backend:
            return set(map(str, backend.get_member(int(self.team.discord.server_id), int(user)).role_ids))

    def give(self, user, role):
        """As a moderator would."""
        with self.team.discord.backend() as backend:
            backend.add_member_role(int(self.team.discord.server_id), int(user), int(role))

    def can_see(self, user, channel):
        with self.team.discord.backend() as backend:
            held = backend.compute_permissions(int(self.team.discord.server_id), int(user), int(channel))
        return bool(held & bits(["view_channel"]))


@pytest.fixture
def alpha(team):
    team.discord.add_bot("alpha", permissions=MANAGE_PERMISSIONS)
    team.agents["alpha"] = Manager(team, "alpha", {"manage_server": True})
    return team.agents["alpha"].start()
