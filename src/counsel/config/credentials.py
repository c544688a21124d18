"""Secrets: one file each, for the team or for one agent."""

import os
import re
from pathlib import Path

from counsel.config.files import read_text
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError

DISCORD_TOKEN = "discord-token"
SLACK_BOT_TOKEN = "slack-bot-token"
SLACK_APP_TOKEN = "slack-app-token"
ANTHROPIC_KEY = "anthropic-key"
TOKENS_BY_PLATFORM = {"discord": (DISCORD_TOKEN,), "slack": (SLACK_BOT_TOKEN, SLACK_APP_TOKEN)}
CHAT_TOKENS = (DISCORD_TOKEN, SLACK_BOT_TOKEN, SLACK_APP_TOKEN)
LAUNCHER_SECRETS = (*CHAT_TOKENS, ANTHROPIC_KEY)

# Slack gives an app two tokens, which are easily swapped.
_SLACK_TOKEN_FORMS = {
    SLACK_BOT_TOKEN: ("xoxb-", "Bot User OAuth Token"),
    SLACK_APP_TOKEN: ("xapp-", "app-level token"),
}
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


def load_secrets(paths: Paths, agent: str, platform: str | None = "discord") -> dict[str, str]:
    secrets, problems = {}, list[str]()
    for name, path in secret_files(paths, agent).items():
        if name.startswith(".") or name.endswith("~"):
            continue  # left by an editor
        try:
            secrets[name] = read_text(path)
            if name in LAUNCHER_SECRETS:
                secrets[name] = clean_token(secrets[name], str(path))
                check_slack_token(name, secrets[name], str(path))
            elif (meant := name.lower().removesuffix(".txt")) in LAUNCHER_SECRETS:
                problems.append(f"{path}: is not read under this name. Rename it to {meant}.")
            elif not secrets[name]:
                problems.append(f"{path}: empty. Delete it, or fill it with: counselctl set-secret {name}")
        except ConfigError as error:
            problems.extend(error.problems)
    problems = problems or [
        f"{secret_path(paths, agent, name)}: missing. "
        f"Store the bot's token with: counselctl set-token {agent}"
        for name in TOKENS_BY_PLATFORM.get(platform or "", ())
        if name not in secrets
    ]
    if problems:
        raise ConfigError(*problems)
    return secrets


def check_slack_token(name: str, token: str, source: str) -> None:
    """Raise ConfigError if the secret of this name must be another kind of Slack token."""
    prefix, label = _SLACK_TOKEN_FORMS.get(name, ("", ""))
    if not token.startswith(prefix):
        raise ConfigError(f"{source}: expected the {label}, which begins with {prefix}. Paste it again.")


def clean_token(text: str, source: str) -> str:
    """A token or key without what a paste brings along."""
    token = _TOKEN_LABEL.sub("", text.strip(_PASTE_MARGIN)).strip(_PASTE_MARGIN).removeprefix("Bot ")
    if not token or not token.isascii() or not token.isprintable() or " " in token:
        raise ConfigError(f"{source}: expected the token alone, on one line. Paste it again.")
    return token
