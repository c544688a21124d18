"""Opens the way from an agent's shell to a git host: a token that it cannot read, or an allowed host."""

import asyncio
import re
from dataclasses import replace
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from counsel.config.keys.network import Credential
from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.hosts import Destination
from counsel.ctl.setup import secrets
from counsel.ctl.setup.applying import changing
from counsel.ctl.setup.drafts import Draft
from counsel.proxy.gate import look_up
from counsel.proxy.policy import Policy
from counsel.proxy.relay import unreachable
from counsel.proxy.upstream import Upstream
from counsel.shell.environment import configured_environment


def has_token(config: Config, host: Destination) -> bool:
    return any(credential.destination == host for credential in config.agent.network.credentials)


def secret_for_following(config: Config, host: Destination) -> str | None:
    """The name of the token with which the agent follows a repository on that host, if it does."""
    for followed in config.agent.follow.values():
        parts = urlsplit(followed.url)
        if (parts.scheme, parts.hostname, parts.port or 443) == ("https", host.host, host.port):
            is_hidden = followed.secret not in config.agent.secret_env.values()
            return followed.secret if is_hidden and followed.secret in config.secrets else None
    return None


def with_token(config: Config, host: Destination, token: str, secret: str | None = None) -> Config:
    """The token replaces any that the host has. On GitHub it serves `gh` too."""
    credentials, name = list(config.agent.network.credentials), str(host).removesuffix(":443")
    known = next((credential.secret for credential in credentials if credential.destination == host), None)
    secret = known or secret or "git-" + re.sub(r"[^a-z0-9]+", "-", name).strip("-")
    if not known:
        credentials.append(Credential(host=name, secret=secret))
        taken = {*config.agent.env, *config.agent.secret_env, *(other.variable for other in credentials)}
        if name == "github.com" and "GH_TOKEN" not in taken:
            credentials.append(Credential(host="api.github.com", secret=secret, env="GH_TOKEN"))
    changed = _with_network(config, credentials=tuple(credentials))
    return replace(changed, secrets={**config.secrets, secret: token})


def may_push(config: Config, host: Destination, url: str) -> bool:
    """Ask the host as git would, with the token. Raises CounselError if the token may not even fetch."""
    credential = next(each for each in config.agent.network.credentials if each.destination == host)
    login = aiohttp.BasicAuth(credential.username, config.secrets.get(credential.secret, ""), "utf-8")
    upstream = Upstream(configured_environment(config))

    async def status_of(service: str) -> int:
        address = URL(f"{url.rstrip('/')}/info/refs?service={service}")
        headers = {"Authorization": login.encode(), "User-Agent": "git/2 (Counsel)"}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as session,
            session.get(address, headers=headers, **upstream.options(address)) as answer,
        ):
            # GitLab redirects an address without .git, and a renamed repository is redirected too.
            moved = address.join(URL(answer.headers.get("Location", "")))
            if answer.status // 100 != 3 or moved.origin() != address.origin():
                return answer.status
            async with session.get(moved, headers=headers, **upstream.options(moved)) as second:
                return second.status

    try:
        if (pushing := asyncio.run(status_of("git-receive-pack"))) == 200:
            return True
        # A host can ignore a wrong token where it needs none, so a 401 for pushing counts too.
        status = pushing if pushing == 401 else asyncio.run(status_of("git-upload-pack"))
    except (aiohttp.ClientError, TimeoutError) as error:
        raise CounselError(unreachable(host, error)) from None
    if status != 200:
        raise CounselError(f"{url} answered {status} to the token.")
    return False


def with_host(config: Config, host: Destination) -> Config:
    """The same config if the shell may connect there already."""
    policy = Policy.of(config)
    if not config.agent.network.is_isolated:
        return config
    if policy.may_look_up(host):
        try:
            found = look_up(host)
        except OSError:
            return config  # git will say so
        if not all(policy.judge(host, address, is_ours=is_ours) for address, is_ours in found.items()):
            return config
    return _with_network(config, allow=(*config.agent.network.allow, str(host)))


def save(old: Config, new: Config, *, now: bool) -> None:
    """Store what differs, and bring it to the agent."""
    paths, name, network = new.paths, new.name, new.agent.network
    if (network, new.secrets) == (old.agent.network, old.secrets):
        return
    with changing(paths, [name], now=now) as changes:
        for secret, value in new.secrets.items():
            if old.secrets.get(secret) != value:
                secrets.store(changes, paths, name, secret, value)
        draft = Draft.of_agent(paths, name)
        for key, value in network.model_dump(mode="json", exclude_defaults=True).items():
            if getattr(network, key) != getattr(old.agent.network, key):
                draft.set(("network", key), value)
        draft.save(changes)


def _with_network(config: Config, **keys: object) -> Config:
    network = config.agent.network.model_copy(update=keys)
    return replace(config, agent=config.agent.model_copy(update={"network": network}))
