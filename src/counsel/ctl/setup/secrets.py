"""Takes secrets from a file, stdin or a hidden prompt, and never from the command line."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from counsel.config.credentials import clean_token, secret_path
from counsel.config.files import decode, read_bytes, read_text, tidy
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError
from counsel.ctl.output import say
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.changes import Changes

T = TypeVar("T")

SECRET_BYTES = 64 * 1024  # systemd gives a unit 1 MiB for all of them
_CLAUDE_AI_TOKENS = ("sk-ant-oat", "sk-ant-ort", "sk-ant-sid")


def take(asker: Asker, file: str | None, question: str, read: Callable[[str], T]) -> T:
    """`read` checks it, and raises ConfigError."""
    if file not in (None, "-"):
        return read(tidy(decode(read_bytes(Path(str(file)), SECRET_BYTES), file)))
    if asker.is_interactive or (file == "-" and sys.stdin.isatty()):
        return asker.hidden(question, read)
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(SECRET_BYTES + 1)
    if len(data) > SECRET_BYTES:
        raise ConfigError(
            f"{question}: larger than the limit of {SECRET_BYTES // 1024} KiB. Is it the right file?"
        )
    if not data.strip():
        raise ConfigError(f"{question}: none was given. Pipe it in, or name a file; see --help.")
    return read(tidy(decode(data, "stdin")))


def as_secret(text: str) -> str:
    if any(prefix in text for prefix in _CLAUDE_AI_TOKENS):
        raise ConfigError(
            "That is a claude.ai sign-in token, which Counsel does not store. "
            "Use an API key, or sign in with: counselctl login NAME"
        )
    if not text.strip():
        raise ConfigError("The secret is empty. Paste it again.")
    return text.strip()


def as_key(text: str) -> str:
    key = as_secret(clean_token(text, "Anthropic API key"))
    if key.startswith("sk-ant-admin"):
        raise ConfigError("That is an admin key, which cannot call models. Create an API key.")
    if key.startswith(("xoxb-", "xapp-")) or (key.count(".") == 2 and key.startswith(("M", "N", "O"))):
        raise ConfigError("That looks like a bot token. An Anthropic API key starts with sk-ant-.")
    return key


def as_bot_token(text: str) -> str:
    """What is plainly something else is not sent to Discord."""
    if "xoxb-" in text or "xapp-" in text:
        raise ConfigError("That is a token of Slack. For a new team on Slack, add --platform slack.")
    token = clean_token(text, "Bot token")
    if token.startswith("sk-ant-"):
        raise ConfigError("That is an Anthropic key. The bot token is on the application's Bot page.")
    if token.isdigit():
        raise ConfigError("That is an id. The bot token is on the application's Bot page, under Reset Token.")
    return token


def offer_key(asker: Asker) -> str | None:
    """For a team that has no account yet."""
    if not asker.is_interactive:
        return None
    say("\nClaude needs an account. Create an API key at https://platform.claude.com/settings/keys")
    say("For a Claude sign-in, Bedrock, Vertex or Foundry, just press Enter.")
    return asker.hidden("Anthropic API key", lambda text: as_key(text) if text.strip() else None)


def stored(paths: Paths, agent: str | None, name: str) -> str | None:
    path = secret_path(paths, agent, name)
    return read_text(path) if path.exists() else None


def store(changes: Changes, paths: Paths, agent: str | None, name: str, value: str) -> None:
    """The folders must have been prepared."""
    changes.write(secret_path(paths, agent, name), value + "\n", 0o600)
