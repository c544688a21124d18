"""Secrets: one file each, for the team or for one agent."""

import os
import re
from pathlib import Path

from counsel.config.files import read_text
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError

DISCORD_TOKEN = "discord-token"
ANTHROPIC_KEY = "anthropic-key"

_TOKEN_LABEL = re.compile(r"\A(export +)?[A-Z_]*(TOKEN|KEY) *[=:]")
_PASTE_MARGIN = " \t\r\n\u00a0\u200b\ufeff\"'`‘’“”"


def secret_path(paths: Paths, agent: str | None, name: str) -> Path:
    """Where an agent's secret is kept, or the team's."""
    return _folder(paths, agent) / name


def _folder(paths: Paths, agent: str | None) -> Path:
    return paths.credentials / "agents" / agent if agent else paths.credentials / "team"


def secret_files(paths: Paths, agent: str) -> dict[str, Path]:
    """By name. The agent's own override the team's."""
    if paths.mode == "system" and (loaded := os.environ.get("CREDENTIALS_DIRECTORY")):
        # `LoadCredential=agent:DIR` names each file `agent_FILE`.
        return {
            path.name.removeprefix(prefix): path
            for prefix in ("team_", "agent_")
            for path in Path(loaded).glob(f"{prefix}*")
        }
    found: dict[str, Path] = {}
    for folder in (_folder(paths, None), _folder(paths, agent)):
        try:
            found |= {path.name: path for path in folder.iterdir() if path.is_file()}
        except FileNotFoundError:
            continue
        except PermissionError:
            raise ConfigError(f"{folder}: only root can read the credentials. Use sudo.") from None
    return found


def load_secrets(paths: Paths, agent: str) -> dict[str, str]:
    secrets, problems = {}, list[str]()
    for name, path in secret_files(paths, agent).items():
        if name.startswith(".") or name.endswith("~"):
            continue  # left by an editor
        try:
            secrets[name] = read_text(path)
            if name in (DISCORD_TOKEN, ANTHROPIC_KEY):
                secrets[name] = clean_token(secrets[name], str(path))
            elif (meant := name.lower().removesuffix(".txt")) in (DISCORD_TOKEN, ANTHROPIC_KEY):
                problems.append(f"{path}: is not read under this name. Rename it to {meant}.")
            elif not secrets[name]:
                problems.append(f"{path}: empty. Delete it, or fill it with: counselctl set-secret {name}")
        except ConfigError as error:
            problems.extend(error.problems)
    if not problems and DISCORD_TOKEN not in secrets:
        wanted = secret_path(paths, agent, DISCORD_TOKEN)
        problems.append(f"{wanted}: missing. Store the bot's token with: counselctl set-token {agent}")
    if problems:
        raise ConfigError(*problems)
    return secrets


def clean_token(text: str, source: str) -> str:
    """A token or key without what a paste brings along."""
    token = _TOKEN_LABEL.sub("", text.strip(_PASTE_MARGIN)).strip(_PASTE_MARGIN).removeprefix("Bot ")
    if not token or not token.isascii() or not token.isprintable() or " " in token:
        raise ConfigError(f"{source}: expected the token alone, on one line. Paste it again.")
    return token
