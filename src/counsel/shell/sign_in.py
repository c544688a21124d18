"""Lets the sessions of every audience use the agent's one sign-in. It runs on the shell's side.

Claude Code keeps its tokens in a folder that all of them share, because renewing a token revokes the old one.
Which account that is, and a Console's key, it keeps in each home's `.claude.json`.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

_ACCOUNT_KEYS = ("oauthAccount", "primaryApiKey")


def prepare(home: str, folder: str, is_private: bool) -> None:
    """The team's home is where people sign in. Each private home follows it."""
    settings, account = Path(home, ".claude.json"), Path(folder, "account.json")
    if is_private:
        before = _read(settings)
        after = {key: value for key, value in before.items() if key not in _ACCOUNT_KEYS} | _account(account)
        _write_if_changed(settings, before, after)
        return
    in_home = Path(home, ".claude/.credentials.json")
    with suppress(FileNotFoundError):  # the two folders can be different mounts
        _write(Path(folder, in_home.name), in_home.read_text("utf-8"))
        in_home.unlink()
    _write_if_changed(account, _read(account), _account(settings))


def _account(path: Path) -> dict[str, Any]:
    return {key: value for key, value in _read(path).items() if key in _ACCOUNT_KEYS}


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_if_changed(path: Path, before: dict[str, Any], after: dict[str, Any]) -> None:
    if after != before:
        _write(path, json.dumps(after))


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.touch(0o600)
    draft.write_text(text, "utf-8")
    draft.replace(path)
