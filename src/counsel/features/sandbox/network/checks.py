"""What is wrong with `network`, and whether this host can enforce it."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from counsel.config.credentials import LAUNCHER_SECRETS
from counsel.config.load import Config
from counsel.core.errors import ConfigError
from counsel.shell import client
from counsel.shell.errors import NotIsolated, ShellUnavailable


def problems(config: Config) -> Iterator[str]:
    secrets_by_variable: dict[str, str] = {}
    for index, credential in enumerate(config.agent.network.credentials):
        place, secret = config.where("network", "credentials", index), credential.secret
        if secret in LAUNCHER_SECRETS:
            yield f"{place}: {secret} is for the launcher alone. Use a secret of another name."
        elif config.secrets and secret not in config.secrets:
            yield f"{place}: no secret has that name. Store it with: counselctl set-secret {secret}"
        elif not config.secrets.get(secret, "").isprintable():
            yield f"{place}: {secret} has several lines, so no header can carry it. Store the token alone."
        if secret in config.agent.secret_env.values():
            yield f"{place}: `secret_env` gives the shell {secret} itself. Take it out of there."
        elif credential.variable in (*config.agent.env, *config.agent.secret_env):
            yield f"{place}: {credential.variable} is set under `env` or `secret_env` too. Remove it there."
        if secrets_by_variable.setdefault(credential.variable, secret) != secret:
            yield f"{place}: {credential.variable} stands for another secret already. Give another `env`."


def require_isolation(config: Config) -> None:
    """Raises ConfigError if the mode cannot be enforced. It blocks, so it is only for the start."""
    if not config.agent.network.is_isolated:
        return
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, client.check_isolation(config)).result()
    except NotIsolated as error:
        raise ConfigError(str(error)) from None
    except ShellUnavailable:
        return  # no job runs either, and each one is checked again
