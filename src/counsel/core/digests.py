"""Turns a webhook's payload into the few lines that the model is given."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from counsel.core.envelope import shorten
from counsel.core.payloads import text_at, values_at
from counsel.core.salience import leaves, telling_fields
from counsel.core.types import Json

LONGEST_DIGEST = 2000
_LONGEST_FIELD = 300
_LONGEST_TEXT = 1200
_MOST_ALERTS = 5
_MARK_LENGTH = 40
# A count of zero stays, since "0 failed" and "3 failed" are not alike.
_VARIES = re.compile(r"https?://\S+|\b(?=[a-f]{0,63}\d)[0-9a-f]{7,64}\b|(?!(?<![\d.:#-])0(?![.:]?\d))\d+")


def _each(parents: str, fields: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{field}" for parent in parents.split() for field in fields.split())


_RUNS = "workflow_run workflow_job check_run check_suite"
_TOPICS = "pull_request issue discussion release"

# Each line of a digest, with the paths at which to look for it. Gitea's payloads follow GitHub's.
FORGE_FIELDS = {
    "action": ("action",),
    "repository": ("repository.full_name",),
    "by": ("sender.login",),
    "number": _each(_TOPICS, "number"),
    "title": (*_each(_TOPICS, "title"), "workflow_run.display_title", "release.tag_name"),
    "check": (*_each(_RUNS, "name"), "context"),
    "result": (
        "deployment_status.state",  # it comes with the run that deploys, which is still in progress
        *_each(_RUNS, "conclusion status"),
        "review.state",
        "review.type",
        "state",
    ),
    "environment": ("deployment_status.environment", "deployment.environment"),
    "merged": ("pull_request.merged",),
    "labels": ("label.name", *_each(_TOPICS, "labels.name")),
    "branch": (
        *_each(_RUNS, "head_branch"),
        "check_run.check_suite.head_branch",
        "pull_request.head.ref",
        "branches.name",
        "ref",
    ),
    "commit": (*_each(_RUNS, "head_sha"), "pull_request.head.sha", "sha", "after"),
    "url": (
        *_each("deployment_status", "log_url target_url"),
        *_each(f"comment review {_RUNS} {_TOPICS}", "html_url"),
        "target_url",
        "compare",
        "compare_url",
    ),
    "text": (
        "comment.body",
        "review.body",
        "review.content",
        *_each(_TOPICS, "body"),
        "check_run.output.summary",
        "deployment_status.description",
        "description",
        "commits.message",
    ),
}
GITLAB_FIELDS = {
    "action": ("object_attributes.action",),
    "repository": ("project.path_with_namespace", "project_name"),
    "by": ("user.username", "user_username", "user.name"),
    "number": _each("merge_request issue object_attributes", "iid"),
    "title": _each("object_attributes merge_request issue", "title"),
    "check": ("build_name", "object_attributes.name"),
    "result": ("build_status", *_each("object_attributes", "status state"), "status"),
    "labels": ("labels.title",),
    "branch": (*_each("object_attributes merge_request", "source_branch"), "object_attributes.ref", "ref"),
    "commit": ("object_attributes.sha", "object_attributes.last_commit.id", "sha", "after"),
    "url": ("object_attributes.url", "deployable_url", "project.web_url"),
    "text": (*_each("object_attributes", "note description"), "commit.message", "commits.message"),
}
_SAME_IF_ALIKE = ("event", "action", "repository", "check", "result", "environment", "branch")
# Without one of these, the tables above have not found what an event is about.
_SUBJECTS = ("title", "check", "text")
_SURROUNDINGS = ("repository", "sender", "organization", "installation", "enterprise", "project", "user")
_HANDOVERS = ("labeled", "label_updated", "assigned", "review_requested")
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_ENDINGS = (("pull_request", "closed"), ("Merge Request Hook", "merge"), ("Merge Request Hook", "close"))
_ADDRESS = re.compile(r"https?://[\w./:%~+-]{1,300}")


@dataclass(frozen=True)
class Digest:
    text: str
    likeness: str  # events of one route that have the same are alike, and may share a turn
    branch: str = ""  # of the repository itself, and never of a fork
    ends_branch: bool = False  # its pull request was merged or closed
    repository: str = ""  # the branch's
    pull_request: str = ""  # its address
    merged_commit: str = ""  # its head, if it was merged
    is_a_strangers: bool = False  # its text may be by somebody without write access


def digest(kind: str, event: str, payload: Json) -> Digest:
    """A payload of any shape gives a digest. What is not understood is shown field by field."""
    if kind == "alertmanager" and text_at(payload, "alerts.status"):
        return _of_alerts(payload)
    fields = _found(GITLAB_FIELDS if kind == "gitlab" else FORGE_FIELDS, payload)
    if kind in ("generic", "alertmanager") or not fields:
        is_a_forges = "repository" in payload or kind not in ("generic", "alertmanager")
        return replace(
            _of_unknown({}, payload), is_a_strangers=is_a_forges and _is_a_strangers(kind, payload)
        )
    fields = {"event": event, **fields}
    ending = (event, fields.get("action"))
    if fields.keys().isdisjoint(_SUBJECTS):
        known = (*_SURROUNDINGS, "action")
        shown = _of_unknown(fields, {name: value for name, value in payload.items() if name not in known})
    else:
        shown = Digest(lines(fields), " ".join(fields.get(name, "") for name in _SAME_IF_ALIKE))
    return Digest(
        shown.text,
        shown.likeness,
        "" if _is_from_a_fork(payload) else fields.get("branch", "").removeprefix("refs/heads/"),
        ends_branch=ending in _ENDINGS,
        repository=text_at(payload, "repository.full_name", "project.path_with_namespace", "project.web_url"),
        pull_request=_pull_request_of(event, payload),
        merged_commit=_merged_commit(ending, payload),
        is_a_strangers=_is_a_strangers(kind, payload),
    )


def of_text(text: str, longest: int = LONGEST_DIGEST) -> Digest:
    """Texts are alike if they differ only in numbers, ids and links."""
    shown = shorten(text, longest)
    likeness = " ".join(_VARIES.sub("#", shown).split())
    return Digest(shown if shown == text else _marked(shown, text, longest), likeness)


def lines(fields: Mapping[str, str]) -> str:
    """Only `text` may have several lines, so that no title can pass for another field."""
    shown = (
        f"{name}: {shorten(value.strip(), _LONGEST_TEXT)}"
        if name == "text"
        else shorten(" ".join(f"{name}: {value}".split()), _LONGEST_FIELD)
        for name, value in fields.items()
        if value
    )
    return shorten("\n".join(shown), LONGEST_DIGEST) or "(no fields)"


def _of_unknown(known: Mapping[str, str], payload: Json) -> Digest:
    """Show what a person would look for first. Different payloads never read the same."""
    fields, is_whole = telling_fields(payload)
    fields = {**known, **{name: value for name, value in fields.items() if name not in known}}
    text = lines(fields)
    is_cut = not is_whole or len(text) >= LONGEST_DIGEST or any(map(_is_too_long, fields.items()))
    likeness = of_text(text).likeness
    return Digest(_marked(text, payload) if is_cut else text, likeness)


def _is_too_long(field: tuple[str, str]) -> bool:
    name, value = field
    return len(value) > _LONGEST_TEXT if name == "text" else len(f"{name}: {value}") > _LONGEST_FIELD


def _marked(text: str, whole: object, longest: int = LONGEST_DIGEST) -> str:
    """End a digest that leaves something out with a hash of all of it."""
    mark = hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:12]
    return f"{shorten(text, longest - _MARK_LENGTH)}\nmore: in the payload {mark}"


def _merged_commit(ending: tuple[str, str | None], payload: Json) -> str:
    if ending == ("Merge Request Hook", "merge"):
        return text_at(payload, "object_attributes.last_commit.id")
    is_merged = ending in _ENDINGS and text_at(payload, "pull_request.merged") == "true"
    return text_at(payload, "pull_request.head.sha") if is_merged else ""


def _is_a_strangers(kind: str, payload: Json) -> bool:
    """Whether it quotes somebody who may have no write access. Only GitHub's payloads say who has."""
    if kind == "gitlab":
        is_written = text_at(payload, "object_kind") in ("note", "issue", "work_item")
        is_private = text_at(payload, "project.visibility_level") == "0"
        return not is_private and (is_written or _is_from_a_fork(payload))
    parts = ("comment", "review", "issue", "discussion", "pull_request")
    written = next((payload[name] for name in parts if isinstance(payload.get(name), dict)), None)
    if written is None:
        return "workflow_run" in payload and _is_from_a_fork(payload)  # its title is the fork's commit's
    author, sender = text_at(written, "user.login"), text_at(payload, "sender.login")
    if text_at(payload, "action") in _HANDOVERS and author != sender:
        return False  # somebody with rights has handed over this very text
    if association := text_at(written, "author_association"):
        return association not in _INSIDERS
    author = author or sender
    if written is payload.get("pull_request") and not _is_from_a_fork(payload):
        return False
    is_owner = bool(author) and author == text_at(payload, "repository.owner.login")
    return not is_owner and text_at(payload, "repository.private") != "true"


def _found(table: Mapping[str, tuple[str, ...]], payload: Json) -> dict[str, str]:
    return {name: value for name, paths in table.items() if (value := text_at(payload, *paths))}


def _pull_request_of(event: str, payload: Json) -> str:
    """It is shown as a link, so anything but a plain address is left out."""
    path = "object_attributes.url" if event == "Merge Request Hook" else "pull_request.html_url"
    return address if _ADDRESS.fullmatch(address := text_at(payload, path)) else ""


def _is_from_a_fork(payload: Json) -> bool:
    """Anybody can give a fork's branch the name of one of ours."""
    source = text_at(
        payload,
        "pull_request.head.repo.id",
        "workflow_run.head_repository.id",
        *_each("object_attributes merge_request", "source_project_id"),
    )
    if not source:  # a pull request's fork is deleted, and a job never says where its branch is
        return any(payload.get(name) is not None for name in ("pull_request", "workflow_job"))
    return source != text_at(payload, "project.id", "repository.id")


def _of_alerts(payload: Json) -> Digest:
    alerts = [alert for alert in values_at(payload, "alerts") if isinstance(alert, dict)]
    status = text_at(payload, "status")
    fields = {"status": status, "alerts": str(len(alerts))}
    for number, alert in enumerate(alerts[:_MOST_ALERTS], 1):
        fields[f"alert {number}"] = f"{text_at(alert, 'status')} since {text_at(alert, 'startsAt')}"
        for part in ("labels", "annotations"):
            pairs = (f"{name}={value}" for name, value in leaves(alert.get(part) or {}))
            fields[f"{part} {number}"] = ", ".join(pairs)
    names = sorted({text_at(alert, "labels.alertname") for alert in alerts})
    text = lines(fields)
    is_cut = (
        len(alerts) > _MOST_ALERTS or len(text) >= LONGEST_DIGEST or any(map(_is_too_long, fields.items()))
    )
    return Digest(_marked(text, alerts) if is_cut else text, f"{status} {names}")
