"""Turns `mcp_servers` into what Claude Code reads, with secrets filled in.

Any other `${NAME}` is left for Claude Code, which expands it from the agent's environment.
"""

import re
from collections.abc import Iterator, Mapping

from counsel.config.credentials import CHAT_TOKENS
from counsel.config.keys.extensions import McpServer
from counsel.config.load import Config
from counsel.config.yamlfile import Location
from counsel.core.types import Json
from counsel.shell.environment import configured_environment

_REFERENCE = re.compile(r"\$\{(?P<name>[^{}:]+)(?P<default>:-[^}]*)?\}")
_SECRET_HEADER = re.compile(r"authorization|cookie|(api-?key|token|secret)$", re.IGNORECASE)


def resolve(server: McpServer, secrets: Mapping[str, str]) -> Json:
    def fill(text: str) -> str:
        return _REFERENCE.sub(lambda found: secrets.get(_secret_name(found["name"], secrets), found[0]), text)

    entry: Json = {"type": server.transport}
    if server.command:
        env = {name: fill(value) for name, value in server.env.items()}
        entry |= {"command": server.command, "args": list(server.args), "env": env}
    else:
        headers = {name: fill(value) for name, value in server.headers.items()}
        entry |= {"url": fill(server.url or ""), "headers": headers}
    return entry | server.model_dump(include={"timeout", "always_load"}, by_alias=True, exclude_none=True)


def for_the_shell(config: Config) -> dict[str, str]:
    """The secrets to `resolve` with. One under `network.credentials` becomes its placeholder's variable."""
    placeholders = {c.secret: f"${{{c.variable}}}" for c in config.agent.network.credentials}
    return {**config.secrets, **placeholders}


def problems(config: Config) -> Iterator[str]:
    for name, server in config.agent.mcp_servers.items():
        for location, text in _texts(server):
            place = config.where("mcp_servers", name, *location)
            if location[0] == "headers" and _SECRET_HEADER.search(str(location[1])) and "${" not in text:
                yield (
                    f"{place}: looks like a secret, and agents can read this file. "
                    "Store it with `counselctl set-secret`, and write ${NAME} in its place."
                )
            for found in _REFERENCE.finditer(text):
                if fault := _fault(config, found, in_argv=location[0] in ("command", "args")):
                    yield f"{place}: {found[0]} {fault}"


def _texts(server: McpServer) -> Iterator[tuple[Location, str]]:
    yield ("command",), server.command or ""
    yield ("url",), server.url or ""
    yield from ((("args", index), text) for index, text in enumerate(server.args))
    yield from ((("env", name), text) for name, text in server.env.items())
    yield from ((("headers", name), text) for name, text in server.headers.items())


def _secret_name(reference: str, secrets: Mapping[str, str]) -> str:
    """A pasted `${GITHUB_TOKEN}` finds the secret `github-token`."""
    return reference if reference in secrets else reference.lower().replace("_", "-")


def _fault(config: Config, reference: re.Match[str], *, in_argv: bool) -> str | None:
    name = reference["name"]
    secret = _secret_name(name, config.secrets)
    if secret in CHAT_TOKENS:
        return "is the bot's token, and the agent's shell could read it there. Use a secret of another name."
    is_secret = secret in config.secrets or name in (*config.agent.secret_env, "ANTHROPIC_API_KEY")
    if is_secret and in_argv:
        return "is a secret, and every user of this host can see a command line. Pass it under env."
    is_placeholder = any(credential.variable == name for credential in config.agent.network.credentials)
    is_known = is_secret or is_placeholder or reference["default"] or name in configured_environment(config)
    # Without sudo, `check` cannot see the secrets.
    if config.secrets and not is_known:
        return f"is neither a secret nor a variable of `env`. Store it with: counselctl set-secret {secret}"
    return None
