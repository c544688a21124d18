"""Gives an agent a checkout in its workspace, and a deploy key or a token with which to push."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import click

from counsel.config.credentials import clean_token
from counsel.config.load import Config, load_config
from counsel.core.errors import CounselError
from counsel.core.hosts import Destination
from counsel.ctl.output import console, say
from counsel.ctl.setup import confined, git_access, secrets
from counsel.ctl.setup.asking import Asker
from counsel.shell.sandbox import own_grants

_KEY_PAGES = {
    "github.com": "settings/keys",
    "codeberg.org": "settings/keys",
    "gitlab.com": "-/settings/repository",
}
_PORTS = {"ssh": 22, "https": 443, "http": 80, "git": 9418}
_SCP_LIKE = re.compile(r"(?:[\w.-]+@)?(\w[\w.-]*):(?!:|//)(.+)")
_FOLDER = re.compile(r"\w[\w.-]{0,99}")
_ADD_LINE = 'grep -sqxF -- "$1" CLAUDE.md || printf "\\n%s\\n" "$1" >> CLAUDE.md'


@dataclass(frozen=True)
class Remote:
    url: str
    scheme: str  # ssh, https, http, git or file
    host: str
    path: str

    @classmethod
    def parse(cls, text: str) -> "Remote":
        url = text.strip()
        if scp := _SCP_LIKE.fullmatch(url):
            return cls(url, "ssh", scp[1], scp[2])
        if "://" not in url or url.startswith("file://"):
            folder = Path(url.removeprefix("file://")).resolve()
            if not any((folder / sign).exists() for sign in (".git", "HEAD")):
                raise CounselError("No repository is there. Give an address like git@github.com:org/app.git")
            return cls(str(folder), "file", "", str(folder))
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("ssh", "https", "http", "git") or not parts.hostname:
            raise CounselError("That is not a git address. Give one like git@github.com:org/app.git")
        if parts.password or (parts.username and parts.scheme != "ssh"):
            raise CounselError("That address holds a login, which git would store. Leave it out.")
        return cls(url, parts.scheme, parts.hostname, parts.path)

    @property
    def destination(self) -> Destination:
        authority = urlsplit(self.url).netloc.rpartition("@")[2] if "://" in self.url else self.host
        try:
            return Destination.parse(authority, _PORTS[self.scheme])
        except ValueError:
            raise CounselError(f"{authority} is not a host. Check the address.") from None

    @property
    def project(self) -> str:
        return self.path.strip("/").removesuffix(".git").strip("/")

    @property
    def push_url(self) -> str | None:
        """A deploy key works only over SSH."""
        is_known = self.scheme == "https" and self.host in _KEY_PAGES
        return f"git@{self.host}:{self.project}.git" if is_known else None

    @property
    def key_page(self) -> str:
        page = _KEY_PAGES.get(self.host)
        return f"https://{self.host}/{self.project}/{page}" if page else "the repository's settings"


class Checkout:
    def __init__(self, config: Config, remote: Remote, folder: str | None) -> None:
        self._config, self._remote = config, remote
        self._folder = folder or remote.project.rpartition("/")[2]
        if not _FOLDER.fullmatch(self._folder):
            raise CounselError(f"{self._folder!r} cannot name a folder. Give a plain name with --folder.")
        self._key = config.dirs.home / ".ssh" / f"deploy-{self._folder}"

    def add(
        self, asker: Asker, branch: str | None, token_file: str | None = None, *, now: bool = False
    ) -> None:
        remote, name = self._remote, self._config.name
        if remote.scheme == "https":
            self._config = load_config(self._config.paths, name)  # with its secrets
        before, is_there = self._config, self._exists()
        self._open_the_way(asker, token_file)
        if not self._has_token:
            say(f"The deploy key of {name} for {self._folder}:\n\n{self._public_key()}\n")
            say(f"Add it at {remote.key_page}. Allow write access if {name} is to push.")
        else:
            self._try_token()
            if is_there:
                self._stop_pushing_over_ssh()
        while not is_there and (failure := self._clone(branch)):
            if remote.scheme != "ssh":
                hint = "For a private repository, give a token with --token-file, or its SSH address."
                hint = "Check that the token may read it." if self._has_token else hint
                raise CounselError(f"{failure}\n{hint if remote.host else ''}".strip())
            if not asker.is_interactive:
                raise CounselError(
                    f"{failure}\nAdd the deploy key, and run this again. The key stays the same."
                )
            say(failure)
            click.confirm("Have you added the key? Try again", default=True, abort=True)
        git_access.save(before, self._config, now=now)
        self._must("sh", "-c", _ADD_LINE, "sh", f"- `{self._folder}/` is your checkout of {remote.url}.")
        say(f"{name} has the checkout {self._config.dirs.workspace / self._folder}")
        if remote.scheme == "file":
            say(f"To let it fetch, add {remote.url} to `sandbox.read`; to let it push, to `sandbox.write`.")

    def _open_the_way(self, asker: Asker, token_file: str | None) -> None:
        """For now only in this process, so that a token that does not work is never stored."""
        remote = self._remote
        if token_file and remote.scheme != "https":
            raise CounselError("A token is sent only over HTTPS. Give the https:// address.")
        if remote.scheme == "file":
            return
        host = remote.destination
        is_new = remote.scheme == "https" and not git_access.has_token(self._config, host)
        if is_new and not token_file and (secret := git_access.secret_for_following(self._config, host)):
            self._config = git_access.with_token(self._config, host, self._config.secrets[secret], secret)
        elif token_file or (is_new and asker.is_interactive):
            if not token_file:
                say(f"With an access token for {remote.host}, the agent can push, and cannot read the token.")
                say("Press Enter to do without one.")
            token = secrets.take(asker, token_file, "Access token", _as_token)
            self._config = git_access.with_token(self._config, host, token) if token else self._config
        self._config = git_access.with_host(self._config, host)
        if self._pushes_over_ssh:
            self._config = git_access.with_host(self._config, Destination(remote.host, _PORTS["ssh"]))

    @property
    def _has_token(self) -> bool:
        return self._remote.scheme == "https" and git_access.has_token(self._config, self._remote.destination)

    @property
    def _pushes_over_ssh(self) -> bool:
        return bool(self._remote.push_url) and not self._has_token

    def _try_token(self) -> None:
        """git sends a token only after a 401, so cloning a public repository does not try it."""
        try:
            may_push = git_access.may_push(self._config, self._remote.destination, self._remote.url)
        except CounselError as error:
            raise CounselError(f"{error}\nCheck that the token is whole, and may read it.") from None
        if not may_push:
            say("The token may fetch this repository, and may not push to it.")

    def _stop_pushing_over_ssh(self) -> None:
        """For a checkout that is there already, and may have been set up to push with a deploy key."""
        if push_url := self._remote.push_url:
            unset = ("--unset", "--fixed-value", "remote.origin.pushurl", push_url)
            confined.run(self._config, "git", "config", f"--file={self._folder}/.git/config", *unset)

    def _exists(self) -> bool:
        if confined.run(self._config, "test", "-e", self._folder)[0]:
            return False
        settings = f"--file={self._folder}/.git/config"
        if confined.run(self._config, "git", "config", settings, "remote.origin.url")[1] != self._remote.url:
            raise CounselError(
                f"The workspace has another {self._folder} already. Choose a name with --folder."
            )
        return True

    def _public_key(self) -> str:
        if confined.run(self._config, "test", "-e", self._key)[0]:
            self._must("mkdir", "-p", "-m", "700", self._key.parent)
            comment = f"counsel-{self._config.name}-{self._folder}"
            self._must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", comment, "-f", self._key)
        return self._must("ssh-keygen", "-y", "-f", self._key)

    def _clone(self, branch: str | None) -> str:
        """What went wrong, if anything. git removes a checkout that failed."""
        remote, known_hosts = self._remote, self._key.with_name("known_hosts")
        ssh_options = ("IdentitiesOnly=yes", "BatchMode=yes", "StrictHostKeyChecking=accept-new")
        ssh = ["ssh", "-i", str(self._key), f'-oUserKnownHostsFile="{known_hosts}"']
        command = ["git", "clone", "--quiet", "--no-local"]
        command += [f"--config=core.sshCommand={shlex.join([*ssh, *(f'-o{o}' for o in ssh_options)])}"]
        command += [f"--config=remote.origin.pushurl={remote.push_url}"] if self._pushes_over_ssh else []
        command += [f"--branch={branch}"] if branch else []
        if remote.scheme == "file":
            # git refuses another user's repository, and takes the exception only on the serving side.
            trusting = shlex.join(["git", "-c", "safe.directory=*"])
            command += [f"--upload-pack={trusting} upload-pack"]
            command += [
                f"--config=remote.origin.{step}pack={trusting} {step}-pack" for step in ("upload", "receive")
            ]
        with console(stderr=True).status(f"Cloning {remote.url}"):
            code, output = confined.run(self._cloning_config(), *command, "--", remote.url, self._folder)
        return f"git could not clone {remote.url}:\n{output}" if code else ""

    def _cloning_config(self) -> Config:
        """A local repository is granted for this one command."""
        agent, source = self._config.agent, Path(self._remote.url)
        granted = own_grants(self._config)
        is_open = any(
            map(source.is_relative_to, (*agent.sandbox.write, *granted.read, *self._config.dirs.writable))
        )
        if self._remote.scheme != "file" or is_open:
            return self._config
        sandbox = agent.sandbox.model_copy(update={"read": (*agent.sandbox.read, source)})
        return replace(self._config, agent=agent.model_copy(update={"sandbox": sandbox}))

    def _must(self, *command: str | Path) -> str:
        code, output = confined.run(self._config, *command)
        if code == 127 and command[0] == "ssh-keygen":
            raise CounselError("ssh-keygen is missing. Install openssh-client, and try again.")
        if code:
            raise CounselError(f"{command[0]} failed as {self._config.name}: {output}")
        return output


def _as_token(text: str) -> str:
    """Empty for none."""
    return text and secrets.as_secret(clean_token(text, "Access token"))
