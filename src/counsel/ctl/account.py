"""Claude's account. A key is tried by counting tokens, which is free and runs no model."""

import asyncio
import json
import os
from difflib import get_close_matches

import aiohttp
from yarl import URL

from counsel.config.load import Config
from counsel.core.faults import Kind, classify
from counsel.core.redaction import Redactor
from counsel.ctl import host
from counsel.ctl.findings import Finding
from counsel.proxy.account import Account
from counsel.proxy.upstream import Upstream
from counsel.shell.environment import configured_environment

_ANY_MODEL = "claude-haiku-4-5"  # Claude Code resolves aliases such as `sonnet`; the API does not
_ALIASES = ("default", "best", "haiku", "sonnet", "opus", "opusplan", "fable", "mythos")
_SECONDS = 15


def examine(config: Config) -> Finding:
    account, name = Account.of(config), config.name
    if account.cloud:
        fix = f"Try it with: counselctl ask {name} hi"
        return Finding("account", "skipped", f"it uses {account.cloud}", fix)
    if account.is_sign_in:
        return _sign_in(config)
    model = config.agent.model
    if model and model.lower().removesuffix("[1m]") in _ALIASES:
        model = None
    elif model and (meant := get_close_matches(model.lower(), _ALIASES, 1, 0.7)):
        fix = f"Correct `model` with: counselctl edit {name}"
        return Finding("account", "fault", f"no model is called {model}. Did you mean {meant[0]}?", fix)
    try:
        status, body = asyncio.run(_count_tokens(config, account, model or _ANY_MODEL))
    except (aiohttp.ClientError, OSError, ValueError) as error:
        fix = "Check this host's network, and ANTHROPIC_BASE_URL under `env`."
        return Finding("account", "fault", f"cannot reach {account.url} ({type(error).__name__})", fix)
    return _judge(name, status, Redactor(config.secrets.values()).mask(body), model)


def _judge(name: str, status: int, body: str, model: str | None) -> Finding:
    try:
        error = json.loads(body)["error"]
        is_unknown_model = error["type"] == "not_found_error" and "model" in error["message"]
        said = str(error["message"])[:200]
    except (ValueError, LookupError, TypeError):
        is_unknown_model, said = False, f"HTTP {status}"
    if status == 200 or (is_unknown_model and not model):
        return Finding("account", "ok", "the key is accepted")
    if is_unknown_model:
        fix = f"Correct `model` with: counselctl edit {name}"
        return Finding("account", "fault", f"the API knows no model {model}", fix)
    if "credit balance" in said.lower():
        return Finding("account", "fault", "the account is out of credit", "Top it up in the Claude Console.")
    if classify(None, status) is Kind.BAD_KEY:
        fix = "Store another with: counselctl set-key"
        return Finding("account", "fault", f"the key is refused: {said}", fix)
    if status == 400:  # the request is sound, so the account is at fault
        fix = "Store another key with `counselctl set-key`, or set ANTHROPIC_CUSTOM_HEADERS under `env`."
        return Finding("account", "fault", f"the API will not serve this key: {said}", fix)
    fix = f"Try a real turn with: counselctl ask {name} hi"
    return Finding("account", "warning", f"the key could not be checked: {said}", fix)


def _sign_in(config: Config) -> Finding:
    paths, name, dirs = config.paths, config.name, config.dirs
    # One that was made in the home folder moves when Claude next starts.
    places = [folder / ".credentials.json" for folder in (dirs.sign_in, dirs.home / ".claude")]
    if dirs.root.exists() and host.call_as(paths, name, lambda: any(map(os.path.lexists, places))):
        return Finding("account", "ok", "it has signed in; Counsel does not read or try that token")
    fix = f"counselctl set-key, or: counselctl login {name}"
    return Finding("account", "fault", "it has no API key and has not signed in", fix)


async def _count_tokens(config: Config, account: Account, model: str) -> tuple[int, str]:
    """It goes the way that the proxy sends the agent's requests."""
    body = {"model": model.removesuffix("[1m]"), "messages": [{"role": "user", "content": "hi"}]}
    url = URL(f"{account.url}/v1/messages/count_tokens")
    headers = {"anthropic-version": "2023-06-01", **account.headers}
    options = Upstream(configured_environment(config)).options(url)
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session,
        session.post(url, json=body, headers=headers, **options) as response,
    ):
        return response.status, await response.text(errors="replace")
