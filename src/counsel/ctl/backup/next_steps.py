"""The commands that take a restored team to a running one."""

import shlex
from collections.abc import Iterator, Sequence

from counsel.config.credentials import ANTHROPIC_KEY, CHAT_TOKENS, secret_files
from counsel.config.paths import Paths
from counsel.core.starting import start_command, systemctl
from counsel.ctl import host
from counsel.ctl.backup.layout import Manifest


def next_steps(paths: Paths, manifest: Manifest, agents: Sequence[str]) -> Iterator[str]:
    """Tokens come last, since `set-token` refuses while the config names a secret that is missing."""
    stored = {name: secret_files(paths, name) for name in agents}
    for entry in manifest.credentials:
        *folders, secret = entry.split("/")
        owner = folders[1:2]  # none, for the team's
        is_missing = any(secret not in stored[name] for name in agents if owner in ([], [name]))
        if is_missing and secret not in CHAT_TOKENS:
            verb = ["set-key"] if secret == ANTHROPIC_KEY else ["set-secret", secret]
            yield shlex.join(["counselctl", *verb, *owner])
    yield from (
        f"counselctl set-token {name}" for name in agents if stored[name].keys().isdisjoint(CHAT_TOKENS)
    )
    for name in agents:
        had_key = {f"team/{ANTHROPIC_KEY}", f"agents/{name}/{ANTHROPIC_KEY}"} & {*manifest.credentials}
        if not had_key and ANTHROPIC_KEY not in stored[name]:
            yield f"counselctl login {name}  # if it had signed in"
    if manifest.halted_by:
        yield "counselctl resume  # the team was halted when it was saved"
    if paths.mode == "home":
        yield from (start_command(paths.mode, name) for name in agents)
    else:
        units = "counsel.target" if list(agents) == manifest.agents else " ".join(map(host.unit, agents))
        yield f"{systemctl(paths.mode)} start {units}"
