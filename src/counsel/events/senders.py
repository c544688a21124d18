"""How each kind of sender proves that it has the secret, and names what it sends."""

import base64
import hashlib
import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from counsel.core.limits import DAY
from counsel.core.payloads import as_text, text_at, values_at
from counsel.core.types import Json
from counsel.events.proofs import has_a_usual_proof, is_same

Headers = Mapping[str, str]
"""Names are looked up in lower case."""

_DELIVERY_HEADERS = {
    "github": ("x-github-delivery",),
    "gitea": ("x-gitea-delivery", "x-forgejo-delivery"),
    "forgejo": ("x-forgejo-delivery", "x-gitea-delivery"),
    "gitlab": ("idempotency-key", "webhook-id"),
    "generic": ("idempotency-key", "webhook-id", "svix-id"),
}
_EVENT_HEADERS = ("x-forgejo-event", "x-gitea-event", "x-github-event", "x-gitlab-event")
_SAME_BODY_REPEATS_FOR = 600.0
_LONGEST_HEADER = 200


def is_authentic(kind: str, secret: str, headers: Headers, body: bytes, now: float = 0) -> bool:
    """Check the proof that the sender's documentation describes, in constant time."""
    # Of a form, GitHub signs all, and Gitea only the JSON in it.
    signed = unwrapped(headers, body) if kind in ("gitea", "forgejo") else body
    signature = hmac.new(secret.encode(), signed, "sha256").hexdigest()
    like_github = (headers.get("x-hub-signature-256", ""), f"sha256={signature}")
    like_gitea = (headers.get("x-forgejo-signature") or headers.get("x-gitea-signature", ""), signature)
    authorization = (_password(headers.get("authorization", "")), secret)
    proofs = {
        "github": [like_github],
        "gitea": [like_gitea, like_github],
        "forgejo": [like_gitea, like_github],
        "gitlab": [(headers.get("x-gitlab-token", ""), secret)],
        "alertmanager": [authorization],
        "generic": [authorization],
    }
    if not secret:
        return False
    if any(is_same(given, wanted) for given, wanted in proofs[kind]):
        return True
    return kind == "generic" and has_a_usual_proof(secret, headers, body, now)


def _password(authorization: str) -> str:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def unwrapped(headers: Headers, body: bytes) -> bytes:
    """GitHub and Gitea can be set to send their JSON as the one field of a form."""
    is_form = headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    if is_form and body.startswith(b"payload="):
        return unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    return body


def event_name(headers: Headers) -> str:
    return _first(headers, _EVENT_HEADERS)


def identity(kind: str, headers: Headers, payload: Json) -> tuple[str, float]:
    """Return what a repeat of this delivery has too, and for how long that holds. 0 is for ever."""
    if named := _first(headers, _DELIVERY_HEADERS.get(kind, ())):
        return named, 0.0
    if kind == "alertmanager" and text_at(payload, "alerts.startsAt"):
        # It names no delivery. Its retries, its reminders and its peers all send the same alerts.
        alerts = (alert for alert in values_at(payload, "alerts") if isinstance(alert, dict))
        states = (_hash([alert.get(key) for key in ("labels", "status", "startsAt")]) for alert in alerts)
        return _hash(sorted(states)), DAY
    return _hash([event_name(headers), payload]), _SAME_BODY_REPEATS_FOR


def _first(headers: Headers, names: tuple[str, ...]) -> str:
    return as_text(next(filter(None, map(headers.get, names)), ""))[:_LONGEST_HEADER]


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
