"""The usual ways in which a sender proves a secret. Senders agree on few schemes, and on no header's name."""

import base64
import hmac
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

_LONGEST_HEADER = 1000
_MOST_TIMES = 2  # each costs a pass over the body
_OLDEST_SIGNATURE = 300.0
_SEPARATOR = re.compile(r"[\s,;]+")
_LABEL = re.compile(r"[\w-]{1,16}[=:]")  # as in sha256=… and v1=…
_TIME = re.compile(r"(?:^|[\s,;])ts?=(\d{10,13})\b")


def is_same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def has_a_usual_proof(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    """Whether any header holds the secret, or an HMAC of the body in hex or base64."""
    named = {name.lower(): value for name, value in headers.items() if len(value) <= _LONGEST_HEADER}
    if any(is_same(value.strip(), secret) for value in named.values()):
        return True
    given = {word for value in named.values() for word in _words(value) if len(word) >= 27}
    for signature in _signatures(secret, named, body, now) if given else ():
        in_base64 = (encode(signature).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode))
        for wanted in (signature.hex(), signature.hex().upper(), *in_base64):
            if any(is_same(word, wanted.rstrip("=")) for word in given):
                return True
    return False


def _words(value: str) -> Iterator[str]:
    for word in _SEPARATOR.split(value):
        yield word.rstrip("=")
        if label := _LABEL.match(word):
            yield word[label.end() :].rstrip("=")


def _signatures(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> Iterator[bytes]:
    key = secret.encode()
    for algorithm in ("sha256", "sha1", "sha512"):
        yield hmac.digest(key, body, algorithm)
    for time in _recent_times(headers, now):
        # As Stripe, Grafana, Slack and others join the time to the body.
        for prefix in (f"{time}.", f"{time}:", f"v0:{time}:", time):
            yield hmac.digest(key, prefix.encode() + body, "sha256")
        if delivery := headers.get("webhook-id") or headers.get("svix-id"):  # Standard Webhooks
            signed = f"{delivery}.{time}.".encode(errors="replace") + body
            yield hmac.digest(key, signed, "sha256")
            with suppress(ValueError):
                if decoded := base64.b64decode(secret.removeprefix("whsec_"), validate=True):
                    yield hmac.digest(decoded, signed, "sha256")


def _recent_times(headers: Mapping[str, str], now: float) -> list[str]:
    """A sender signs the time so that nobody can replay a delivery later."""
    times = [value.strip() for name, value in headers.items() if name.endswith("timestamp")]
    times += [time for value in headers.values() for time in _TIME.findall(value)]
    recent = (
        time
        for time in dict.fromkeys(times)
        if re.fullmatch(r"\d{10}(\d{3})?", time, re.ASCII) and abs(int(time[:10]) - now) <= _OLDEST_SIGNATURE
    )
    return list(recent)[:_MOST_TIMES]
