"""Checks each followed repository: the token, its scopes, `gh`, and whether the agents alone could merge."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress

from counsel.config.keys.events import Followed
from counsel.config.load import Config, load_config
from counsel.core.errors import CounselError
from counsel.ctl.findings import Finding, all_or_ok
from counsel.ctl.setup import confined
from counsel.forges.client import Forge, ForgeError
from counsel.forges.protection import protection_of
from counsel.proxy.upstream import Upstream
from counsel.shell.environment import configured_environment

_GUIDE = "docs/pull-requests.md"
_LAST_BROKEN_GH = (2, 46)
_INSTALL_GH = "Install it from GitHub's own apt repository, https://cli.github.com/packages."
_ORGANISATION_SCOPES = {"read:org", "write:org", "admin:org"}


def examine(config: Config) -> Iterator[Finding]:
    if not config.secrets:
        return
    for name, followed in config.agent.follow.items():
        try:
            yield from asyncio.run(_repository(config, followed))
        except ForgeError as error:
            yield Finding("forge", "fault", f"follow.{name}: {error}")
        except (LookupError, TypeError, AttributeError):
            yield Finding("forge", "fault", f"follow.{name}: an answer was not understood", "Check `kind`.")
    if any(followed.forge == "github" for followed in config.agent.follow.values()):
        yield judge_gh(confined.run(config, "sh", "-c", "gh --version")[1])


def judge_gh(said: str) -> Finding:
    if not (found := re.search(r"gh version (\d+)\.(\d+)", said)):
        return Finding("gh", "warning", "the agent's shell has no gh", _INSTALL_GH)
    if (int(found[1]), int(found[2])) <= _LAST_BROKEN_GH:
        return Finding("gh", "fault", f"with {found[0]}, `gh issue view` and `gh pr view` fail", _INSTALL_GH)
    return Finding("gh", "ok", found[0])


def judge_github_scopes(scopes: set[str], *, is_private: bool) -> Iterator[Finding]:
    if not scopes & ({"repo"} if is_private else {"repo", "public_repo"}):
        yield Finding("scopes", "fault", "the token lacks the scope repo", "Add it in GitHub's settings.")
    if not scopes & _ORGANISATION_SCOPES:
        detail = "the token lacks the scope read:org, which gh needs once a team is among the reviewers"
        yield Finding("scopes", "warning", detail, "Add it in GitHub's settings.")
    if "workflow" in scopes:
        detail = "with the scope workflow, the agent can push a workflow that reads your secrets or approves"
        yield Finding("scopes", "warning", detail, "Take it away, unless the agent is to edit workflows.")


async def _repository(config: Config, followed: Followed) -> list[Finding]:
    async with _forge(config, followed) as forge:
        login = await forge.login()
        findings = all_or_ok(await _scopes(forge), "forge", f"{forge.repository} is followed as {login}")
        protection = await protection_of(forge)
    if gap := protection.gap(login, {login} | await _accounts_of_teammates(config, followed)):
        detail = f"the agents alone could merge in {forge.repository}: {gap}"
        fix = f'Follow "Protect the default branch" in {_GUIDE}.'
        findings.append(Finding("protection", "fault" if followed.hold_merges else "warning", detail, fix))
    else:
        detail = f"a change to {protection.branch} of {forge.repository} needs a person"
        findings.append(Finding("protection", "ok", detail))
    return findings


async def _scopes(forge: Forge) -> list[Finding]:
    if forge.is_github:
        is_private = (await forge.settings()).get("private", True)
        # A fine-grained token has no scopes, and GitHub does not list its permissions.
        return [] if forge.scopes is None else list(judge_github_scopes(forge.scopes, is_private=is_private))
    findings = []
    for path, scope in (("issues", "write:issue"), ("pulls", "write:repository")):
        try:
            await forge.send("POST", path, {})  # Gitea checks the scope, and then refuses the empty form
        except ForgeError as error:
            if error.status == 403 and "scope" in str(error):
                fix = "Make a new token, and give it to `counselctl add-repo --follow` with --token-file."
                findings.append(Finding("scopes", "fault", f"the token lacks the scope {scope}", fix))
    return findings


async def _accounts_of_teammates(config: Config, followed: Followed) -> set[str]:
    """Of every token that an agent of this host has for that forge, whether or not it follows."""
    accounts, site = set(), followed.url.split("/")[2]
    for name in {mate.name for mate in config.local_teammates}:
        with suppress(CounselError):  # that teammate's own check reports it
            theirs = load_config(config.paths, name)
            names = {each.secret for each in theirs.agent.follow.values() if each.url.split("/")[2] == site}
            names |= {
                credential.secret
                for credential in theirs.agent.network.credentials
                if credential.host.removesuffix(":443") in (site, f"api.{site}")
            }
            for secret in names:
                async with _forge(theirs, followed.model_copy(update={"secret": secret})) as forge:
                    if (await forge.settings()).get("permissions", {}).get("push"):
                        accounts.add(await forge.login())
    return accounts


def _forge(config: Config, followed: Followed) -> Forge:
    return Forge(followed, config.secrets.get(followed.secret, ""), Upstream(configured_environment(config)))
