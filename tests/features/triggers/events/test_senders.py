"""Senders that Counsel does not know by name: their signatures, charsets and payloads."""

import base64
import hmac
import json

import pytest

from counsel.core.digests import LONGEST_DIGEST, digest
from counsel.core.errors import CounselError
from counsel.core.payloads import in_utf8, parse_payload
from counsel.events.senders import is_authentic

SECRET, BODY, NOW = "a made-up secret", b'{"a": 1}', 1_800_000_000


def mac(prefix="", algorithm="sha256"):
    return hmac.digest(SECRET.encode(), prefix.encode() + BODY, algorithm)


@pytest.mark.parametrize(
    "headers",
    [
        {"Sentry-Hook-Signature": mac().hex()},
        {"X-Signature": "SHA256=" + mac().hex().upper()},
        {"X-Shopify-Hmac-Sha256": base64.b64encode(mac()).decode()},
        {"X-PagerDuty-Signature": f"v1={'0' * 64},v1={mac().hex()}"},
        {"X-Vercel-Signature": mac(algorithm="sha1").hex()},
        {"Stripe-Signature": f"t={NOW},v1={mac(f'{NOW}.').hex()}"},
        {"X-Slack-Request-Timestamp": str(NOW), "X-Slack-Signature": "v0=" + mac(f"v0:{NOW}:").hex()},
        {"X-Api-Key": SECRET},
    ],
    ids=lambda headers: next(iter(headers)),
)
def test_a_generic_route_takes_the_usual_proofs_in_any_header(headers):
    assert is_authentic("generic", SECRET, headers, BODY, NOW)
    assert not is_authentic("generic", "another secret", headers, BODY, NOW)
    assert not is_authentic("github", SECRET, headers, BODY, NOW)
    assert is_authentic("generic", SECRET, headers, b"{}", NOW) == ("X-Api-Key" in headers)


def test_a_standard_webhook_is_believed_only_while_it_is_recent():
    key = b"twenty-four bytes of key"
    signature = base64.b64encode(hmac.digest(key, f"msg_1.{NOW}.".encode() + BODY, "sha256")).decode()
    headers = {"webhook-id": "msg_1", "webhook-timestamp": str(NOW), "webhook-signature": f"v1,{signature}"}
    secret = "whsec_" + base64.b64encode(key).decode()
    assert is_authentic("generic", secret, headers, BODY, NOW + 60)
    assert not is_authentic("generic", secret, headers, BODY, NOW + 3600)


@pytest.mark.parametrize(
    ("sent", "declared"), [("latin-1", "ISO-8859-1"), ("utf-16-le", "utf-16le"), ("utf-8", "iso-8859-1")]
)
def test_json_is_read_in_its_declared_charset(sent, declared):
    assert parse_payload("generic", in_utf8('{"a": "Müller"}'.encode(sent), declared)) == {"a": "Müller"}


@pytest.mark.parametrize("declared", [None, "utf-8", "no-such-charset", "zlib"])
def test_json_in_an_unknown_charset_is_refused_for_that(declared):
    with pytest.raises(CounselError, match="UTF-8"):
        parse_payload("generic", in_utf8('{"a": "Müller"}'.encode("latin-1"), declared))


def test_a_digest_finds_what_matters_and_different_payloads_never_read_the_same():
    filler = {"context": {f"field{n}": "x" * 200 for n in range(50)}, "log": [{"message": "ok"}] * 50}
    alert = {"severity": "critical", "state": "open", "issueTitle": "Disk full", "link": "https://a.test/1"}
    first, second = (digest("generic", "", filler | {"data": alert, "zz": [[[[n]]]]}).text for n in "ab")
    assert all(value in first for value in alert.values())
    assert first != second and len(first) <= LONGEST_DIGEST
    long_texts = [parse_payload("generic", b"x" * 5000 + end) for end in (b"a", b"b")]
    assert len({digest("generic", "", payload).text for payload in long_texts}) == 2


def test_githubs_deployments_and_alerts_say_what_happened():
    common = {"action": "created", "repository": {"full_name": "org/app"}}
    deployment = {
        "deployment_status": {"state": "failure"},
        "workflow_run": {"name": "cd", "status": "queued"},
    }
    assert "result: failure" in digest("github", "deployment_status", common | deployment).text
    alert = {"alert": {"rule": {"severity": "error", "description": "Injection"}}}
    assert "Injection" in digest("github", "code_scanning_alert", common | alert).text


@pytest.mark.parametrize(
    ("payload", "is_a_strangers"),
    [
        ('{"comment": {"author_association": "NONE"}, "issue": {"author_association": "OWNER"}}', True),
        ('{"comment": {"author_association": "MEMBER"}, "issue": {"author_association": "NONE"}}', False),
        ('{"comment": {"user": {"login": "eve"}}, "repository": {"owner": {"login": "ada"}}}', True),
        ('{"comment": {"user": {"login": "ada"}}, "repository": {"owner": {"login": "ada"}}}', False),
        ('{"action": "labeled", "issue": {"user": {"login": "eve"}}, "sender": {"login": "ada"}}', False),
        ('{"action": "labeled", "issue": {"user": {"login": "eve"}}, "sender": {"login": "eve"}}', True),
    ],
)
def test_a_strangers_words_are_known_in_a_webhook(payload, is_a_strangers):
    assert digest("github", "issues", json.loads(payload)).is_a_strangers == is_a_strangers
