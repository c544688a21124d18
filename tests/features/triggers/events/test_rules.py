"""The pure rules: signatures, repeats, `when`, digests and pacing."""

import base64
import hmac

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from counsel.config.keys.events import Followed, Webhook
from counsel.core.digests import LONGEST_DIGEST, digest
from counsel.core.errors import CounselError
from counsel.core.payloads import mismatch, parse_payload
from counsel.events.senders import identity, is_authentic, unwrapped
from counsel.features.sandbox.powers.rules import without_hand_offs
from counsel.features.triggers.events.arrivals import Group
from counsel.features.triggers.events.pacing import PastTurn, judge
from counsel.forges.client import api_of
from tests.features.triggers.events.senders import build

# The test values in GitHub's "Validating webhook deliveries".
SECRET, BODY = "It's a Secret to Everybody", b"Hello, World!"
SIGNED = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"


@pytest.mark.parametrize(
    ("kind", "header", "value"),
    [
        ("github", "x-hub-signature-256", f"sha256={SIGNED}"),
        ("gitea", "x-gitea-signature", SIGNED),
        ("forgejo", "x-forgejo-signature", SIGNED),
        ("gitlab", "x-gitlab-token", SECRET),
        ("alertmanager", "authorization", f"Bearer {SECRET}"),
        ("alertmanager", "authorization", "Basic " + base64.b64encode(f"any:{SECRET}".encode()).decode()),
        ("generic", "authorization", f"bearer {SECRET}"),
        ("generic", "x-hub-signature-256", f"sha256={SIGNED}"),
    ],
)
def test_each_sender_proves_the_secret_in_its_own_way(kind, header, value):
    assert is_authentic(kind, SECRET, {header: value}, BODY)
    assert not is_authentic(kind, "another secret", {header: value}, BODY)
    assert not any(
        is_authentic(kind, SECRET, {header: bad}, BODY) for bad in ("", value[:-3], "Basic é\udc80")
    )
    assert not is_authentic(kind, "", {}, BODY)


def test_github_is_not_believed_for_a_changed_body_a_bare_token_or_sha1():
    assert not is_authentic("github", SECRET, {"x-hub-signature-256": f"sha256={SIGNED}"}, b"Hello, World?")
    assert not is_authentic("github", SECRET, {"authorization": f"Bearer {SECRET}"}, BODY)
    sha1 = hmac.new(SECRET.encode(), BODY, "sha1").hexdigest()
    assert not is_authentic("github", SECRET, {"x-hub-signature": f"sha1={sha1}"}, BODY)


def test_a_form_is_unwrapped():
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert unwrapped(form, b"payload=%7B%22a%22%3A+%221%2B1%22%7D") == b'{"a": "1+1"}'
    assert unwrapped(form, b"as curl -d sends it") == b"as curl -d sends it"


def test_a_repeat_is_known_by_its_header_or_its_alerts_or_its_body():
    assert identity("gitlab", {"idempotency-key": "k"}, {}) == ("k", 0)
    alert = {"labels": {"alertname": "Disk"}, "status": "firing", "startsAt": "2026-01-01T00:00:00Z"}
    first, peer = ({"alerts": [alert], "externalURL": url} for url in ("a", "b"))
    assert identity("alertmanager", {}, first) == identity("alertmanager", {}, peer)
    resolved = {"alerts": [alert | {"status": "resolved"}]}
    assert identity("alertmanager", {}, first) != identity("alertmanager", {}, resolved)
    assert (
        identity("generic", {}, {"a": 1}) == identity("generic", {}, {"a": 1}) != identity("generic", {}, {})
    )


PAYLOAD = {
    "action": "completed",
    "draft": False,
    "count": 3,
    "sender": {"login": "dependabot[bot]"},
    "labels": [{"name": "bug"}, {"name": "Urgent"}],
    "tags": {"app.kubernetes.io/name": "web"},
    "ref": "refs/heads/release-2",
}


@pytest.mark.parametrize(
    ("when", "is_wanted"),
    [
        ({}, True),
        ({"action": "completed", "count": 3, "draft": "false"}, True),
        ({"action": "completed", "count": 4}, False),
        ({"action": ["opened", "completed"]}, True),
        ({"action": "complete"}, False),
        ({"sender": {"login": "dependabot[bot]"}}, True),
        ({"labels.name": "urgent"}, True),
        ({"labels.0.name": "urgent"}, False),
        ({"tags.app.kubernetes.io/name": "web"}, True),
        ({"ref": "refs/heads/release-*"}, True),
        ({"absent.field": "*"}, False),
        ({"event": "push"}, True),
        ([{"event": "issues"}, {"count": 3}], True),
        ([{"event": "issues"}, {"count": 4}], False),
    ],
)
def test_when(when, is_wanted):
    route = Webhook.model_validate({"kind": "GitHub", "secret": "s", "when": when})
    assert (mismatch(route.when, "push", PAYLOAD) is None) == is_wanted


@pytest.mark.parametrize(
    "body",
    [b"", b"[1]", b"{", b"\xff\xfe\x00", b'{"a":' * 100 + b"1" + b"}" * 100, b"[" * 100_000],
    ids=range(6),
)
def test_only_the_generic_kind_takes_what_is_no_json_object(body):
    with pytest.raises(CounselError, match="not a JSON object"):
        parse_payload("github", body)
    assert not body or "text" in parse_payload("generic", body)


def test_githubs_digest_is_short_and_builds_of_one_workflow_are_alike():
    first, second = (digest("github", "workflow_run", build("failure", n)) for n in (1, 2))
    assert first.text.splitlines() == [
        "event: workflow_run",
        "action: completed",
        "repository: org/app",
        "by: ada",
        "check: CI",
        "result: failure",
        "branch: main",
        "url: https://github.com/org/app/actions/runs/1",
    ]
    assert first.likeness == second.likeness != digest("github", "workflow_run", build("success")).likeness


@pytest.mark.parametrize(("head", "is_a_strangers"), [(7, False), (8, True)])
def test_the_title_of_a_forks_build_is_a_strangers_text(head, is_a_strangers):
    payload = {
        "repository": {"id": 7},
        "workflow_run": {"display_title": "x", "head_repository": {"id": head}},
    }
    assert digest("github", "workflow_run", payload).is_a_strangers == is_a_strangers


@pytest.mark.parametrize(("head", "branch"), [({"id": 7}, "fix"), ({"id": 8}, ""), (None, "")])
def test_only_a_branch_of_the_repository_itself_leads_to_a_thread(head, branch):
    payload = {
        "action": "closed",
        "repository": {"id": 7},
        "pull_request": {"head": {"ref": "fix", "repo": head}},
    }
    found = digest("github", "pull_request", payload)
    assert (found.branch, found.ends_branch) == (branch, True)


def test_gitlabs_comment_and_job_have_the_fields_that_its_documentation_names():
    project = {"project": {"id": 5, "path_with_namespace": "org/app"}, "user": {"username": "ada"}}
    request = {"iid": 4, "title": "Fix it", "source_branch": "fix", "source_project_id": 5}
    comment = project | {
        "object_attributes": {"note": "Needs a test.", "action": "create"},
        "merge_request": request,
    }
    found = digest("gitlab", "Note Hook", comment)
    assert found.branch == "fix"
    assert {"number: 4", "title: Fix it", "by: ada", "text: Needs a test."} < set(found.text.splitlines())
    job = project | {"build_name": "test", "build_status": "failed", "ref": "fix"}
    assert "check: test\nresult: failed\nbranch: fix" in digest("gitlab", "Job Hook", job).text


KEYS = st.sampled_from(
    ["alerts", "status", "labels", "pull_request", "head", "repo", "id", "body", "text", "0", ""]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["x" * 3000, "\ud800", "a\nb"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=40)
@given(
    st.sampled_from(["github", "gitlab", "alertmanager", "generic"]),
    st.dictionaries(KEYS, VALUES, max_size=4),
)
def test_a_payload_of_any_shape_gives_a_short_digest_that_can_be_stored(kind, payload):
    assert 0 < len(digest(kind, "", payload).text.encode().decode()) <= LONGEST_DIGEST
    assert identity(kind, {}, payload)[0]


NOW = 10_000.0


def turns(count, likeness="a", events=1):
    return [PastTurn(likeness, events, NOW - 100 + number) for number in range(count)]


@pytest.mark.parametrize(
    ("first_at", "last_at", "past", "until"),
    [
        (-5, -5, [], None),
        (-1, -1, [], 1),  # it gathers
        (-16, 0, [], None),  # a steady stream is cut
        (-5, -5, turns(4), None),
        (-5, -5, turns(5), 3500),  # alike events have used their half
        (-5, -5, turns(9, "b"), None),  # and leave room for another kind
        (-5, -5, turns(10, "b"), 3500),
        (-5, -5, turns(1, events=40), 20),  # after a storm
        (500, 500, [], None),  # the clock went back
    ],
)
def test_pacing(first_at, last_at, past, until):
    hold = judge(Group("webhook:ci", "a", 1, NOW + first_at, NOW + last_at), past, NOW, cap=10, gather=2)
    assert (hold and hold.until - NOW) == until
    assert hold is None or hold.lets_others_pass


def test_a_report_names_teammates_and_wakes_none():
    text = without_hand_offs("<@1> <@!1> @Beta <@2> <@&3> a@example.org", {"beta": "1"})
    assert text == "`beta` `beta` @\u200bBeta <@2> (a role) a@example.org"


@pytest.mark.parametrize(
    ("keys", "api"),
    [
        ({"url": "https://github.com/org/app.git"}, "https://api.github.com"),
        ({"url": "https://git.example.org/org/app/", "kind": "github"}, "https://git.example.org/api/v3"),
        ({"url": "http://example.org:3000/gitea/org/app"}, "http://example.org:3000/gitea/api/v1"),
    ],
)
def test_the_api_follows_from_the_web_address(keys, api):
    assert api_of(Followed.model_validate(keys | {"secret": "s"})) == (api, "org/app")


@pytest.mark.parametrize(
    "keys", [{"url": "org/app"}, {"url": "https://a:b@x.org/o/a"}, {"secret": "discord-token"}]
)
def test_a_followed_repository_needs_a_plain_address_and_a_secret_of_its_own(keys):
    with pytest.raises(ValidationError):
        Followed.model_validate({"url": "https://github.com/org/app", "secret": "s"} | keys)


def test_a_job_names_no_branch_of_ours_since_it_may_be_a_forks():
    job = {"workflow_job": {"name": "CI", "head_branch": "fix"}, "repository": {"id": 7}}
    assert digest("github", "workflow_job", job).branch == ""
