"""Talks to the operator's git remote. That changes no file and no branch here, and so takes no lock."""

import asyncio
import base64
import os
import re
import shlex
import signal
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.features.team.memory.repository import Repository

_BRANCH = "refs/heads/main"
_TIME_LIMIT = 120
_KEY_FILE = "memory-key"  # ssh takes a key only from a file
_INHERITED = ("HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE")


class MovedOn(CounselError):
    """The remote has changes that this host lacks."""


async def push(config: Config, repository: Repository, remote: str) -> None:
    try:
        await _git(config, repository, remote, ["push", "--quiet"], f"HEAD:{_BRANCH}")
    except CounselError as error:
        if re.search("fetch first|non-fast-forward|cannot lock ref|failed to update ref", str(error)):
            raise MovedOn(
                "the remote has changes that this host lacks; `memory.sync: true` merges them"
            ) from None
        raise


async def latest(config: Config, repository: Repository, remote: str) -> str | None:
    """The remote's newest commit, unless it is still empty."""
    listing = await _git(config, repository, remote, ["ls-remote"], _BRANCH)
    found = re.search(rf"^([0-9a-f]{{40,64}})\t{_BRANCH}$", listing, re.MULTILINE)
    return found[1] if found else None


async def fetch(config: Config, repository: Repository, remote: str) -> None:
    """Only objects are stored. A ref could be left locked, or be backed up without them."""
    options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
    await _git(config, repository, remote, ["fetch", *options], _BRANCH)


async def _git(config: Config, repository: Repository, remote: str, command: list[str], ref: str) -> str:
    git = await asyncio.create_subprocess_exec(
        *("git", *command, "--", remote, ref),
        cwd=repository.root,
        env=_environment(config, repository, remote),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(_TIME_LIMIT):
            output, said = await git.communicate()
    except TimeoutError:
        raise CounselError(f"no answer in {_TIME_LIMIT} s") from None
    finally:
        (config.dirs.private / _KEY_FILE).unlink(missing_ok=True)
        if git.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(git.pid, signal.SIGKILL)
    if git.returncode:
        raise CounselError(" ".join(said.decode(errors="replace").split())[:300].rstrip("."))
    return output.decode(errors="replace")


def _environment(config: Config, repository: Repository, remote: str) -> dict[str, str]:
    secret, private = config.secrets.get(config.agent.memory.remote_secret or ""), config.dirs.private
    # The shell can write ~/.ssh, and so could name a command there for the launcher to run.
    ssh = ["ssh", "-F", "none", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new"]
    ssh += ["-o", f'UserKnownHostsFile="{private}/memory-known-hosts"']
    settings = {}
    if secret and remote.startswith(("https://", "http://")):
        login = f"{unquote(urlsplit(remote).username or 'counsel')}:{secret}"
        settings["http.extraHeader"] = f"Authorization: Basic {base64.b64encode(login.encode()).decode()}"
    elif secret:
        key = private / _KEY_FILE
        key.touch(0o600)
        key.write_text(f"{secret}\n", "utf-8")
        ssh += ["-o", "IdentitiesOnly=yes", "-i", str(key)]
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | repository.environment(**settings) | {"GIT_SSH_COMMAND": shlex.join(ssh)}
