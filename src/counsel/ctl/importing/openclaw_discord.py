"""Finds an OpenClaw agent's Discord account by its bindings, and reads who could use it."""

from dataclasses import dataclass, field
from typing import Any

from counsel.core.types import Json
from counsel.ctl.importing.plan import Plan, as_id, as_ids
from counsel.ctl.importing.settings import dig, first, is_off, listing, mapping

_DEFAULT = "default"
_NARROWING = ("peer", "parentPeer", "guildId", "roles")


@dataclass
class Access:
    keys: Json = field(default_factory=dict)
    token: str | None = field(default=None, repr=False)
    places: list[Json] = field(default_factory=list)  # its server and channels, which can limit its tools


class Accounts:
    def __init__(self, plan: Plan, settings: Json, env: Json, default_agent: str | None) -> None:
        self._plan, self._env, self._default_agent = plan, env, default_agent
        self._settings = settings
        self._discord = mapping(settings, "channels", "discord")
        self._names = list(mapping(self._discord, "accounts"))
        if not self._names or (_DEFAULT not in self._names and "token" in self._discord):
            self._names.insert(0, _DEFAULT)
        usual = _DEFAULT if _DEFAULT in self._names else min(self._names)
        self._default = str(self._discord.get("defaultAccount") or usual)
        bindings = listing(settings, "bindings")
        self._bindings = [each for each in bindings if dig(each, "match", "channel") == "discord"]

    def access_of(self, agent_id: str, name: str) -> Access:
        """An agent that had only a part of a bot's chats gets neither that bot nor its people."""
        own = [account for account in self._names if self._owner(account) == agent_id]
        parts = [each for each in self._bindings if _agent(each) == agent_id and _is_partial(each)]
        if parts and not own:
            self._plan.left.append(
                f"{name}'s share of a Discord account: each agent needs a bot of its own, so make one."
            )
        if not own or not (self._discord or self._env):
            return self._of_a_part(parts)
        if own[1:]:
            self._plan.left.append(f"{name}'s other Discord accounts, {', '.join(own[1:])}: it has one bot.")
        return self._read(own[0], name)

    def _owner(self, account: str) -> str | None:
        for wanted in (account, "*"):
            for binding in self._bindings:
                if self._account(binding) == wanted and not _is_partial(binding):
                    return _agent(binding)
        users = {_agent(each) for each in self._bindings if self._account(each) == account}
        return users.pop() if len(users) == 1 and account != self._default else self._default_agent

    def _account(self, binding: Any) -> str:
        return str(dig(binding, "match", "accountId") or self._default)

    def _of_a_part(self, bindings: list[Any]) -> Access:
        peers = [dig(each, "match", "peer") for each in bindings]
        channels = as_ids([dig(peer, "id") for peer in peers if dig(peer, "kind") in ("channel", "group")])
        accounts = [mapping(self._discord, "accounts", self._account(each)) for each in bindings]
        places = [
            place
            for section in ([self._discord, *accounts] if bindings else [])
            for key in mapping(section, "guilds")
            for guild in [mapping(section, "guilds", key)]
            for place in (guild, *(mapping(guild, "channels", channel) for channel in channels))
        ]
        return Access({"home_channel": next(iter(channels), None)}, places=places)

    def _read(self, account_name: str, name: str) -> Access:
        plan, account = self._plan, mapping(self._discord, "accounts", account_name)

        def setting(*keys: str) -> Any:
            return first(dig(account, *keys), dig(self._discord, *keys))

        if is_off(account.get("enabled")) or is_off(self._discord.get("enabled")):
            plan.left.append(f"{name}'s Discord account {account_name}: it is turned off.")
            return Access()
        guilds = setting("guilds") if isinstance(setting("guilds"), dict) else {}
        guild = self._guild(guilds, name)
        listed = mapping(guild, "channels")
        channels = {
            key: mapping(listed, key)
            for key in listed
            if not is_off(first(dig(listed, key, "enabled"), dig(listed, key, "allow")))
        }
        has_no_channels = setting("groupPolicy") == "disabled"
        if has_no_channels or len(channels) < len(listed) or (listed and "*" not in listed):
            plan.leave_channel_limits(name)
        mention_free = [key for key in channels if is_off(channels[key].get("requireMention"))]
        in_dms = first(
            *(
                dig(each, *keys)
                for each in (account, self._discord)
                for keys in (["allowFrom"], ["dm", "allowFrom"])
            )
        )
        policy = first(setting("dmPolicy"), setting("dm", "policy"))
        keys = self._people(
            name,
            [guild, *channels.values()],
            listing({"": in_dms}, ""),
            "disabled" if is_off(setting("dm", "enabled")) else policy,
        )
        keys["home_channel"] = next(iter(as_ids([*mention_free, *channels])), None)
        # A named account that fell back on the default token would log in as another agent.
        is_default = account_name == _DEFAULT
        token = self._token(
            first(setting("token"), "${DISCORD_BOT_TOKEN}") if is_default else account.get("token")
        )
        if self._discord and not token:
            plan.left.append(f"{name}'s bot token: the account {account_name} keeps it outside this folder.")
        return Access(keys, token, [guild, *channels.values()])

    def _guild(self, guilds: Json, name: str) -> Json:
        """A team lives on one server, which is the first that an agent names."""
        team = self._plan.team
        team["server"] = team.get("server") or next(filter(None, map(as_id, guilds)), None)
        chosen = next((key for key in (team["server"], "*") if key in guilds), None)
        if others := [key for key in guilds if key not in (chosen, "*")]:
            self._plan.left.append(f"{name}'s other Discord servers, {', '.join(others)}: a team has one.")
        return mapping(guilds, chosen) if chosen else {}

    def _people(self, name: str, places: list[Json], in_dms: list[Any], policy: object) -> Json:
        """Counsel has one list for channels and DMs, so it gets only those who were allowed everywhere."""
        plan = self._plan
        by_dm = plan.people(in_dms, name)
        limits = [(listing(place, "users"), as_ids(listing(place, "roles"))) for place in places]
        named = [(plan.people(users, name), roles) for users, roles in limits if users or roles]
        binding = [
            each for each, (users, _) in zip(named, filter(any, limits), strict=True) if "*" not in users
        ]
        everybody = list(dict.fromkeys([*by_dm, *(user for users, _ in named for user in users)]))
        users = [user for user in everybody if all(user in listed for listed, _ in binding)]
        roles = [role for role in (binding[0][1] if binding else []) if all(role in r for _, r in binding)]
        if dropped := [user for user in everybody if user not in users]:
            plan.left.append(f"{name}'s people {', '.join(dropped)}: they could use it in some chats only.")
        if policy == "open":
            plan.left.append(f"{name}'s DMs for everyone: only owners and listed people can wake an agent.")
            policy = None
        elif policy != "disabled" and (roles or set(users) - set(by_dm)):
            plan.left.append(
                f"{name}'s DMs: some of its people could not send it any, so they are off. See `allow.dms`."
            )
            policy = "disabled"
        return {"allow.users": users, "allow.roles": roles, "allow.dms": policy}

    def _token(self, given: Any) -> str | None:
        """It is written out, or names a variable as ${NAME} or {source: "env", id: NAME}."""
        if isinstance(given, str) and not given.startswith("${"):
            return given
        variable = given.strip("${}") if isinstance(given, str) else dig(given, "id")
        if not variable or dig(given, "source") not in (None, "env"):
            return None
        in_settings = (dig(self._settings, "env", *keys, str(variable)) for keys in ([], ["vars"]))
        found = self._env.get(str(variable)) or next(filter(None, in_settings), None)
        return str(found) if found else None


def _agent(binding: Any) -> str:
    return str(dig(binding, "agentId")).lower()


def _is_partial(binding: Any) -> bool:
    return any(key in mapping(binding, "match") for key in _NARROWING)
