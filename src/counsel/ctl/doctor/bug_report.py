"""Makes the findings of `doctor --live` safe to paste in public."""

import platform
import re
from dataclasses import replace
from importlib.metadata import version

from counsel import __version__
from counsel.config.load import Config
from counsel.core.redaction import Redactor
from counsel.ctl.findings import Finding

_PRIVATE = re.compile(
    r"""\w+://\S+                     # an address
    | [\w.+-]+@[\w-]+\.[\w.-]*[a-z]   # mail, or user@host
    | (?<![\w/])/[^\s/]+/\S*          # a path
    | \b\d{1,3}(?:\.\d{1,3}){3}\b     # IPv4
    | \b\d{12,20}\b                   # an id of Discord or AWS
    | \b[BCDGSTUW](?=[A-Z]*\d)[A-Z\d]{8,20}\b  # an id of Slack
    | \b[A-Z](?=[A-Z]*\d)[A-Z0-9]{8,20}\b  # an id of Slack
    | \b[0-9a-f]{8}-[0-9a-f-]{27}\b   # an organisation or a workspace
    """,
    re.VERBOSE,
)


def versions(config: Config) -> Finding:
    client = "slack-sdk" if config.team.platform == "slack" else "discord.py"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("claude-agent-sdk", client))
    host = f"Python {platform.python_version()}, Linux {platform.release()}, {config.paths.mode} mode"
    return Finding("versions", "ok", f"Counsel {__version__}, {libraries}, {host}")


def anonymous(finding: Finding, redactor: Redactor) -> Finding:
    """A fault quotes the chat platform or the model's provider, which may name anything."""
    return replace(finding, detail=_PRIVATE.sub("[private]", redactor.mask(finding.detail)))
