"""The routing table, cell by cell."""

from dataclasses import replace

import pytest

from counsel.core.routing import Action, Policy, route
from counsel.core.types import NOTICE_MARK, Chat, Message

WAKE, OVERHEAR, DROP = Action.WAKE, Action.OVERHEAR, Action.DROP
POLICY = Policy(
    bot_id="me",
    server="server",
    home_channel="home",
    owners=frozenset({"owner"}),
    users=frozenset({"listed"}),
    roles=frozenset({"staff"}),
    teammates=frozenset({"mate"}),
    dm_guests=frozenset({"guest"}),
)
DM, HOME, OTHER = Chat("dm"), Chat("home", server_id="server"), Chat("other", server_id="server")
PEOPLE = [
    {"author_id": "owner"},
    {"author_id": "listed"},
    {"author_id": "someone", "author_roles": frozenset({"staff", "other"})},
]
TEAMMATE = {"author_id": "mate", "is_bot": True}
STRANGERS = [
    {"author_id": "someone", "author_roles": frozenset({"other"})},
    {"author_id": "robot", "is_bot": True, "author_roles": frozenset({"staff"})},
    {"author_id": "owner", "webhook_id": "hook", "is_bot": True},
]


def action(sender, policy=POLICY, **fields):
    return route(Message(**{"id": "1", "author_name": "x", "text": "hi", **sender, **fields}), policy).action


@pytest.mark.parametrize(
    ("fields", "from_person", "from_teammate"),
    [
        ({"chat": DM}, WAKE, OVERHEAR),
        ({"chat": OTHER, "mentions": {"me": ""}}, WAKE, WAKE),
        ({"chat": OTHER, "reply_to_author_id": "me"}, WAKE, OVERHEAR),
        ({"chat": HOME}, WAKE, OVERHEAR),
        ({"chat": Chat("thread", server_id="server", parent_id="home")}, WAKE, OVERHEAR),
        ({"chat": HOME, "mentions": {"mate": ""}}, OVERHEAR, OVERHEAR),
        ({"chat": HOME, "mentions": {"mate": "", "listed": ""}}, WAKE, OVERHEAR),
        ({"chat": HOME, "reply_to_author_id": "mate", "quote": "mate: I found it"}, WAKE, OVERHEAR),
        (
            {"chat": HOME, "reply_to_author_id": "mate", "quote": f"mate: {NOTICE_MARK}May I"},
            OVERHEAR,
            OVERHEAR,
        ),
        ({"chat": HOME, "reply_to_author_id": "mate"}, OVERHEAR, OVERHEAR),
        ({"chat": OTHER}, OVERHEAR, OVERHEAR),
        ({"chat": OTHER, "text": "@everyone"}, OVERHEAR, OVERHEAR),
        ({"chat": Chat("home", server_id="elsewhere"), "mentions": {"me": ""}}, DROP, DROP),
    ],
)
def test_a_message_wakes_is_overheard_or_is_dropped(fields, from_person, from_teammate):
    assert {action(person, **fields) for person in PEOPLE} == {from_person}
    assert action(TEAMMATE, **fields) is from_teammate
    assert {action(stranger, **fields) for stranger in STRANGERS} == {DROP}


def test_listen_all_wakes_for_what_would_be_overheard_and_still_not_for_strangers():
    policy = replace(POLICY, listen_all=True)
    assert {action(sender, policy, chat=OTHER) for sender in [*PEOPLE, TEAMMATE]} == {WAKE}
    assert {action(sender, policy, chat=OTHER) for sender in STRANGERS} == {DROP}


def test_notices_and_the_agents_own_messages_wake_nobody():
    assert action(TEAMMATE, chat=HOME, text=NOTICE_MARK + "hi", mentions={"me": ""}) is DROP
    assert action({"author_id": "me", "is_bot": True}, chat=HOME, mentions={"me": ""}) is DROP


def test_disabled_dms_are_dropped_for_owners_too():
    assert action(PEOPLE[0], replace(POLICY, dms=False), chat=DM) is DROP


def test_a_guest_is_listed_only_in_a_dm():
    guest = {"author_id": "guest"}
    assert (action(guest, chat=DM), action(guest, chat=HOME, mentions={"me": ""})) == (WAKE, DROP)
