"""Makes an agent follow a repository, once its token has been shown to work."""

import asyncio
import json
import re
from urllib.parse import urlsplit

from pydantic import ValidationError

from counsel.config.credentials import clean_token
from counsel.config.keys.events import Followed
from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.output import say
from counsel.ctl.setup import secrets
from counsel.ctl.setup.applying import changing
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.drafts import Draft
from counsel.ctl.setup.repository import Remote
from counsel.forges.client import Forge, api_of
from counsel.proxy.upstream import Upstream
from counsel.shell.environment import configured_environment


def follow_repository(
    config: Config, remote: Remote, asker: Asker, token_file: str | None, keys: Json, *, now: bool
) -> None:
    """A repository that is followed already keeps its token, and the keys that are not given."""
    paths, name = config.paths, config.name
    route, followed = _entry_for(config, remote, {key: value for key, value in keys.items() if value})
    stored = secrets.stored(paths, name, followed.secret) or secrets.stored(paths, None, followed.secret)
    token = stored
    if token_file or not token:
        question = f"An access token of {name}'s account on {remote.host}"
        token = secrets.take(asker, token_file, question, lambda text: clean_token(text, "Access token"))
    login = asyncio.run(_account_of(config, followed, token))
    draft = Draft.of_agent(paths, name)
    for key, value in {"url": followed.url, "secret": followed.secret, **keys}.items():
        draft.set(("follow", route, key), value)
    advice = _lend_to_the_shell(config, followed, draft)
    with changing(paths, [name], now=now) as changes:
        if token != stored:
            secrets.store(changes, paths, name, followed.secret, token)
        draft.save(changes)
    say(
        f"{name} follows {followed.url} as {login}. To give it an issue, "
        f"add the label {followed.label or name} or assign the issue to {login}."
    )
    say(advice + "\n")


def _lend_to_the_shell(config: Config, followed: Followed, draft: Draft) -> str:
    """Let the shell push and call the API through the proxy. Returns what to tell the operator."""
    api, site = urlsplit(api_of(followed)[0]), urlsplit(followed.url)
    if site.scheme != "https":
        return "Its shell cannot use the token, since `network.credentials` needs HTTPS."
    entries = [
        {"host": host, "secret": followed.secret, "env": token_variable(followed)}
        for host in dict.fromkeys((api.netloc, site.netloc))
    ]
    present = {credential.host for credential in config.agent.network.credentials}
    missing = [entry for entry in entries if entry["host"] not in present]
    if present and missing:
        lines = (f"  - {json.dumps(entry)}" for entry in missing)
        return "\n".join(["To let its shell push with the token, add to `network.credentials`:", *lines])
    if missing:
        draft.set(("network", "credentials"), missing)
    return "Its shell can push and call the API with the token, and cannot read it."


def token_variable(followed: Followed) -> str:
    """Where the forge's own client looks for a token. See `gh help environment`."""
    if followed.forge != "github":
        return "GITEA_TOKEN"
    host = urlsplit(followed.url).hostname or ""
    return "GH_TOKEN" if host == "github.com" or host.endswith(".ghe.com") else "GH_ENTERPRISE_TOKEN"


def _entry_for(config: Config, remote: Remote, keys: Json) -> tuple[str, Followed]:
    """Return its name under `follow`, and its keys."""
    url = remote.url if remote.scheme in ("http", "https") else f"https://{remote.host}/{remote.project}"
    secret = "github-token" if remote.host == "github.com" else f"{_plain(remote.host)}-token"
    try:
        new = Followed.model_validate({"url": url, "secret": secret, **keys})
    except ValidationError:
        raise CounselError(
            "--follow needs a repository on GitHub or Gitea, like https://github.com/org/app"
        ) from None
    for route, known in config.agent.follow.items():
        if known.url == new.url:
            return route, known.model_copy(update=keys)
    route = _plain(remote.project.rpartition("/")[2])
    return _plain(f"{remote.host}-{remote.project}") if route in config.agent.follow else route, new


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[-64:].strip("-")


async def _account_of(config: Config, followed: Followed, token: str) -> str:
    async with Forge(followed, token, Upstream(configured_environment(config))) as forge:
        login = await forge.login()
        for needed in ("issues", "pulls"):
            await forge.one(needed)
        return login
