"""The environment and the settings files that every program on the shell's side starts with."""

import hashlib
import json
import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from counsel.config.credentials import ANTHROPIC_KEY
from counsel.config.load import Config
from counsel.config.paths import shell_user
from counsel.shell import sandbox, unit

_INHERITED = ("LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_GIT_SETTINGS = ".config/git/counsel"
_PROGRAMS = ".local/libexec/counsel"
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Vertex",
    "CLAUDE_CODE_USE_FOUNDRY": "Foundry",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "Claude Platform on AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Claude Platform on Google Cloud",
}
# The clouds whose API key the proxy can put in, with the variables for that key and for the address.
_KEYED_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
    "CLAUDE_CODE_USE_FOUNDRY": ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_BASE_URL"),
}
# A ProxyCommand or ProxyJump of the agent's own stands. By its bare name, ssh comes here again for a jump.
# In a user namespace root's files seem to be nobody's, and ssh refuses a host config that includes any.
_SSH = f"""\
ssh=$(PATH={_SYSTEM_PATH} command -v ssh || echo /usr/bin/ssh)
if ! "$ssh" -G localhost &>/dev/null </dev/null; then
    if [ -e ~/.ssh/config ]; then set -- -F ~/.ssh/config "$@"; else set -- -F /dev/null "$@"; fi
fi
if "$ssh" -G "$@" 2>/dev/null </dev/null | grep -Eq '^proxy(command|jump) '; then exec -a ssh "$ssh" "$@"; fi
exec "$ssh" -o 'ProxyCommand=counsel-connect %h %p' "$@\""""
_HEADER = "# Counsel writes this file from the agent's config, and replaces any change.\n"

# The shell's unit has no systemd of its own to make control groups, and no journal to write to.
# Where the host is itself a container, /proc/sys is read-only.
_CONTAINER_SETTINGS = """\
[containers]
cgroups = "disabled"
default_sysctls = []
keyring = false
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def environment(config: Config) -> dict[str, str]:
    """What a job starts with. The proxy adds its address, and stand-ins for what is withheld."""
    hidden = withheld(config)
    env = {name: text for name, text in configured_environment(config).items() if name not in hidden}
    return _for_a_private_shell(config, env) if config.audience.is_private else env


def _for_a_private_shell(config: Config, env: dict[str, str]) -> dict[str, str]:
    """Variables such as PATH and BASH_ENV load programs, which must not be the team shell's."""
    kept = {}
    for name, text in env.items():
        if parts := [part for part in text.split(":") if not sandbox.is_team_writable(config, part)]:
            kept[name] = ":".join(parts)
    # Otherwise `git status` in a checkout of the team's would run a program that its config names.
    count = int(kept["GIT_CONFIG_COUNT"]) if kept.get("GIT_CONFIG_COUNT", "").isdecimal() else 0
    return kept | {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "core.fsmonitor",
        f"GIT_CONFIG_VALUE_{count}": "false",
        "GIT_PAGER": "cat",
    }


def short_links(config: Config) -> dict[str, str]:
    """Links that a job makes first. A private tmp folder's own path is too long to hold a socket."""
    return {_tmpdir(config): str(config.dirs.tmp)} if config.audience.is_private else {}


def _tmpdir(config: Config) -> str:
    if not config.audience.is_private:
        return str(config.dirs.tmp)
    if config.paths.mode == "system":
        return "/tmp/own"  # each unit has a /tmp of its own
    return str(config.paths.sockets / f"tmp-{hashlib.sha256(bytes(config.dirs.tmp)).hexdigest()[:12]}")


def uses_sign_in(config: Config) -> bool:
    """Whether Claude Code must bring a credential of its own."""
    return _lacks_a_key(configured_environment(config))


def _lacks_a_key(env: Mapping[str, str]) -> bool:
    return not (env.get("ANTHROPIC_API_KEY") or env.get("ANTHROPIC_AUTH_TOKEN") or cloud_of(env))


def withheld(config: Config) -> set[str]:
    """The variables of the account that stay with the launcher. `secret_env` can grant the API key."""
    granted = config.agent.secret_env
    hidden = {"ANTHROPIC_API_KEY"} - granted.keys()
    env = configured_environment(config)
    if variables := cloud_variables(env):
        hidden |= {*variables, "ANTHROPIC_FOUNDRY_RESOURCE"}  # which Claude Code refuses beside an address
    elif cloud_of(env):  # Claude Code then needs the rest itself
        return hidden
    return hidden | {"ANTHROPIC_AUTH_TOKEN"} | ({"ANTHROPIC_CUSTOM_HEADERS"} & granted.keys())


def cloud_of(env: Mapping[str, str]) -> str | None:
    """The cloud provider that these variables choose, if any."""
    return next((_CLOUDS[switch] for switch in _cloud_switches(env)), None)


def cloud_variables(env: Mapping[str, str]) -> tuple[str, str] | None:
    """Those of the key and the address, if the account is a cloud's API key."""
    switches = _cloud_switches(env)
    variables = _KEYED_CLOUDS.get(switches[0]) if len(switches) == 1 else None
    return variables if variables and env.get(variables[0]) else None


def _cloud_switches(env: Mapping[str, str]) -> list[str]:
    return [name for name in _CLOUDS if env.get(name, "0").lower() not in ("", "0", "false", "no", "off")]


def configured_environment(config: Config) -> dict[str, str]:
    """With every secret, so it is not for the shell. It is built from nothing, and inherits little."""
    dirs, agent = config.dirs, config.agent
    env = {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in (*_INHERITED, *_PROXIES) if name in os.environ},
        "HOME": str(dirs.home),
        "PATH": f"{dirs.home}/.local/bin:{_SYSTEM_PATH}",
        "SHELL": "/bin/bash",
        "TMPDIR": _tmpdir(config),
        "CLAUDE_CODE_TMPDIR": str(dirs.tmp),
        "COUNSEL_AGENT": config.name,
        "GIT_CONFIG_SYSTEM": str(dirs.home / _GIT_SETTINGS),
        "NPM_CONFIG_PREFIX": str(dirs.home / ".local"),
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(agent.context_limit),
        # Longer outages are Counsel's to wait out, where people are told of them.
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "CLAUDE_CODE_RETRY_WATCHDOG": "1",
        "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    }
    if config.paths.mode == "system":
        env |= dict.fromkeys(("USER", "LOGNAME"), shell_user(config.name))
        env["XDG_RUNTIME_DIR"] = (
            "/dev/shm" if config.audience.is_private else str(unit.runtime_folder(config))
        )
    if config.team.timezone:
        env["TZ"] = config.team.timezone
    if ANTHROPIC_KEY in config.secrets:
        env["ANTHROPIC_API_KEY"] = config.secrets[ANTHROPIC_KEY]
    named = {name: config.secrets[secret] for name, secret in agent.secret_env.items() if config.secrets}
    env |= agent.env | named
    if _lacks_a_key(env) or not config.audience.is_private:
        env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = str(dirs.sign_in)
    if agent.network.is_isolated:
        env["PATH"] = f"{dirs.home / _PROGRAMS}:{env['PATH']}"
    return env


def settings_files(config: Config) -> dict[str, str]:
    """The text of each, by its path."""
    home = config.dirs.home
    files = {home / _GIT_SETTINGS: _git_settings(config)}
    if config.agent.sandbox.containers and not config.audience.is_private:
        files[home / ".config/containers/containers.conf.d/00-counsel.conf"] = _CONTAINER_SETTINGS
    programs = {}
    if config.agent.network.is_isolated:
        programs = _programs()
        source = Path(__file__).with_name("connect.py")  # copied, as the shell may be unable to read it here
        files[home / _PROGRAMS / "counsel-connect.py"] = source.read_text("utf-8")
    return {str(path): _HEADER + text for path, text in files.items()} | {
        str(home / _PROGRAMS / name): f"#!/bin/bash\n{_HEADER}{line}\n" for name, line in programs.items()
    }


def _programs() -> dict[str, str]:
    """They take ssh, which knows no HTTPS_PROXY, through the proxy."""
    return {
        "counsel-connect": f'exec {shlex.quote(sys.executable)} -I "$0.py" "$@"',
        "ssh": _SSH,
    }


def _git_settings(config: Config) -> str:
    """They take the system's place, so that a repository's own `user.email` overrides them."""
    author = config.agent.git
    name = json.dumps(author.name or config.name, ensure_ascii=False)
    email = json.dumps(author.email or f"{config.name}@counsel.invalid", ensure_ascii=False)
    # A teammate's repository belongs to another user. Before git 2.46, only * can stand for many.
    text = (
        f"[include]\npath = /etc/gitconfig\n[user]\nname = {name}\nemail = {email}\n[safe]\ndirectory = *\n"
    )
    for credential in config.agent.network.credentials:
        host = str(credential.destination).removesuffix(":443")
        helper = f"!f() {{ echo username={credential.username}; echo password=${credential.variable}; }}; f"
        text += f'[credential "https://{host}"]\nhelper =\nhelper = "{helper}"\n'
    return text
