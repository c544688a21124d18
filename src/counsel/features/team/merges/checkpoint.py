"""Looks at each request that the shell sends to a forge. It signs texts, and holds merges and pushes."""

import json
import re
from contextlib import suppress

from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.payloads import text_at
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.features.team.merges.cards import Change
from counsel.features.team.merges.holds import Holds
from counsel.features.team.merges.repositories import Repository, repositories
from counsel.forges import intents, pushes, signatures
from counsel.forges.client import Forge, ForgeError
from counsel.forges.intents import Intent, Merge, UpdatePull, Write
from counsel.proxy.outgoing import Outgoing, Refusal
from counsel.runtime.runtime import Runtime

_LARGEST_BODY = 16 * MIB
_LONGEST_LIST_OF_REFS = MIB
_BY_ID = re.compile(r"(?:/api/v3)?/repositories/(\d+)(?:/(.*))?")  # GitHub's second address for each
_PULL_BY_ID = (
    "query($id: ID!) { node(id: $id) { ... on PullRequest { number repository { nameWithOwner } } } }"
)
_WAITS = (
    "Counsel holds this until an approver taps a card, which names commit {commit}. {then} "
    "Do not repeat it or work around it. Say briefly what you are waiting for, and end your turn."
)
_ONLY_BY_A_PERSON = (
    "Counsel refused this, because it could change {branch} of {repository}, or its protection, with no "
    "person asked. Push a branch with git, open a pull request, and merge that."
)
_NO_STACK = (
    "Counsel refused this, because it would also merge any pull requests that this one is stacked on. "
    "Merge one at a time, from the lowest, with `gh pr merge`, or ask a person to merge the stack."
)
_NOT_AUTOMATIC = (
    "Counsel refused this, because an automatic merge would also take commits that nobody has approved. "
    "You are woken when the checks pass. Merge it then. With a merge queue, ask a person to merge."
)


class Checkpoint:
    def __init__(self, runtime: Runtime, holds: Holds) -> None:
        self._runtime = runtime
        self._holds = holds

    async def check(self, session: Session, request: Outgoing) -> Refusal | None:
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return None
        path = intents.tidy(request.url.path)
        try:
            for repository in repositories(self._runtime):
                if not repository.is_at(request.destination):
                    continue
                if repository.is_pushed_by(path):
                    return await self._check_push(session, request, repository)
                if intent := await self._read_and_sign(request, path, repository):
                    async with repository.forge(self._runtime) as forge:
                        await self._admit(session, forge, intent)
        except ForgeError as error:
            return Refusal.saying(f"Counsel could not check this request, so it was not sent. {error}", 502)
        except CounselError as error:
            return Refusal.saying(str(error))
        return None

    async def _read_and_sign(self, request: Outgoing, path: str, repository: Repository) -> Intent | None:
        """Return what the request would do, if that may need a person."""
        is_github = repository.followed.forge == "github"
        if is_github and path in ("/graphql", "/api/graphql"):
            if (query := intents.json_object(await _body_of(request))) is None:
                raise CounselError("Send one JSON object as the query.")
            self._sign(request, query, intents.graphql_text(query))
            return intents.of_graphql(query) if repository.followed.hold_merges else None
        rest = repository.api_path(path)
        if is_github and (by_id := _BY_ID.fullmatch(path)):
            async with repository.forge(self._runtime) as forge:
                rest = by_id[2] or "" if (await forge.settings())["id"] == int(by_id[1]) else None
        if rest is None or not intents.matters(rest):
            return None
        body = await _body_of(request)
        if whole := intents.json_object(body):
            self._sign(request, whole, intents.rest_text(rest, whole))
        fields = intents.fields_of(body, request.url.raw_query_string)
        intent = intents.of_rest(request.method, rest, fields, is_github=is_github)
        return intent if repository.followed.hold_merges else None

    def _sign(self, request: Outgoing, whole: Json, part: Json | None) -> None:
        """An edit keeps the signature that is there, so that a pull request does not change hands."""
        is_edit = request.method == "PATCH" or "updatePullRequest" in str(whole.get("query"))
        if part is None or (is_edit and signatures.signer_of(part.get("body") or "")):
            return
        part["body"] = signatures.signed(part.get("body") or "", self._runtime.config.name)
        request.replace(json.dumps(whole).encode())

    async def _admit(self, session: Session, forge: Forge, intent: Intent) -> None:
        """Raises CounselError, with what the shell is to be told, unless the request may pass."""
        default = (await forge.settings())["default_branch"]
        only_by_a_person = CounselError(_ONLY_BY_A_PERSON.format(branch=default, repository=forge.repository))
        if isinstance(intent, Write):
            if intent.branch in (None, default):
                raise only_by_a_person
        elif (pull := await _pull_request(forge, intent.pull)) is None or pull["state"] != "open":
            return
        elif isinstance(intent, UpdatePull):
            if pull["head"]["ref"] == default and text_at(pull, "head.repo.id") == text_at(
                pull, "base.repo.id"
            ):
                raise only_by_a_person
        elif pull["base"]["ref"] == default:
            self._hold_merge(session, forge, intent, pull)
        elif intent.takes_its_stack:
            raise CounselError(_NO_STACK)

    def _hold_merge(self, session: Session, forge: Forge, merge: Merge, pull: Json) -> None:
        commit = pull["head"]["sha"]
        if merge.is_automatic:
            raise CounselError(_NOT_AUTOMATIC)
        if not commit.startswith(merge.commit):
            raise CounselError(f"The pull request is at {commit} now, and not at the commit that you gave.")
        change = Change(
            *(forge.url, pull["base"]["ref"], commit, pull["title"], pull["html_url"]),
            number=pull["number"],
            method=merge.method,
            commit_title=merge.title,
            commit_message=merge.message,
            deletes_branch=merge.deletes_branch,
        )
        self._holds.hold(session, change)
        raise CounselError(_WAITS.format(commit=commit, then="Counsel then merges it, and wakes you."))

    async def _check_push(
        self, session: Session, request: Outgoing, repository: Repository
    ) -> Refusal | None:
        if not repository.followed.hold_merges:
            return None
        try:
            push = pushes.Push.parse(await request.start(_LONGEST_LIST_OF_REFS))
        except ValueError:
            raise CounselError("Counsel cannot read this push. Push fewer refs at once.") from None
        if not any(update.ref.startswith("refs/heads/") for update in push.updates):
            return None
        async with repository.forge(self._runtime) as forge:
            default = (await forge.settings())["default_branch"]
            for update in push.updates:
                if update.ref == f"refs/heads/{default}" and (
                    why := await self._hold_push(session, forge, default, update)
                ):
                    return Refusal(200, push.refusal(update.ref, why), pushes.RESULT_TYPE)
        return None

    async def _hold_push(
        self, session: Session, forge: Forge, branch: str, update: pushes.Update
    ) -> str | None:
        """Return why it may not pass, if it may not."""
        if update.deletes:
            return _ONLY_BY_A_PERSON.format(branch=branch, repository=forge.repository)
        title = link = ""
        with suppress(ForgeError):  # the forge has the commit only if it was pushed to another branch
            found = await forge.one(f"git/commits/{update.new}")
            title = text_at(found, "commit.message", "message").partition("\n")[0]
            link = f"{forge.url}/compare/{update.old}...{update.new}"
        change = Change(forge.url, branch, update.new, title, link, replaces=update.old)
        if self._holds.is_allowed(change):
            return None
        try:
            self._holds.hold(session, change)
        except CounselError as error:
            return str(error)
        return _WAITS.format(commit=update.new, then="You are then woken to push it again.")


async def _body_of(request: Outgoing) -> bytes:
    body = await request.start(_LARGEST_BODY + 1)
    if len(body) > _LARGEST_BODY or "Content-Encoding" in request.headers:
        raise CounselError(
            f"Send at most {_LARGEST_BODY // MIB} MiB, uncompressed. Push large files with git."
        )
    return body


async def _pull_request(forge: Forge, name: int | str) -> Json | None:
    """Return None for a GraphQL id that belongs to another repository."""
    if isinstance(name, str):
        node = (await forge.graphql(_PULL_BY_ID, id=name))["node"]
        if text_at(node, "repository.nameWithOwner").lower() != forge.repository.lower():
            return None
        name = node["number"]
    pull: Json = await forge.one(f"pulls/{name}")
    return pull
