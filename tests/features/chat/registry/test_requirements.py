from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counsel.chat.discord.permissions import bits
from counsel.features.chat.registry.definitions.requirements import Facts, judge

ANN, STAFF, CHAT, CATEGORY, OTHER = (str(900000000000000000 + number) for number in range(5))
FACTS = Facts(
    {"user.id": ANN, "channel.id": CHAT, "form.answer": "yes"}.get,
    counter={"open": 3}.get,
    seconds_left=lambda name: 20 if name.startswith(CHAT) else 0,
    roles=frozenset([STAFF]),
    permissions=bits(["kick_members"]),
    channels=frozenset([CHAT, CATEGORY]),
)
MET = [
    {"user": [OTHER, ANN]},
    {"role": f"<@&{STAFF}>"},
    {"channel": CATEGORY},
    {"permission": "Kick Members"},
    {"cooldown": "1m"},
    {"counter": {"name": "open", "min": "3", "max": "3"}},
    {"counter": {"name": "unset", "max": "0", "default": "0"}},
    {"equals": ["{{form.answer}}", "yes"]},
]
UNMET = [
    {"user": OTHER},
    {"role": OTHER},
    {"channel": OTHER},
    {"permission": ["kick_members", "ban_members"]},
    {"cooldown": {"duration": "1m", "per": "channel"}},
    {"counter": {"name": "open", "max": "2"}},
    {"user": ANN, "role": OTHER},
]
UNJUDGEABLE = [
    {"rank": "admin"},
    {},
    None,
    "yes",
    {"all": []},
    {"role": []},
    {"role": None, "user": ANN},
    {"role": "admins"},
    {"user": "{{form.answer}}"},
    {"permission": "fly"},
    {"counter": {"name": "unset", "max": "0"}},
    {"equals": ["{{session.gone}}", ""]},
]


@pytest.mark.parametrize(("requirement", "is_met"), [(r, r in MET) for r in MET + UNMET])
def test_each_predicate_and_its_opposite(requirement, is_met):
    assert judge(requirement, FACTS).is_met is is_met
    assert judge({"not": requirement}, FACTS).is_met is not is_met
    assert judge({"any": [UNMET[0], requirement]}, FACTS).is_met is is_met
    assert judge({"all": [MET[0], requirement]}, FACTS).is_met is is_met


@given(
    st.sampled_from(UNJUDGEABLE),
    st.lists(st.tuples(st.sampled_from(["not", "any", "all"]), st.sampled_from(MET + UNMET)), max_size=5),
)
def test_what_cannot_be_judged_refuses_however_it_is_wrapped(requirement, wrappers):
    for word, neighbour in wrappers:
        requirement = {word: requirement if word == "not" else [neighbour, requirement]}
    verdict = judge(requirement, FACTS)
    assert not verdict.is_met and verdict.fault


@pytest.mark.parametrize("requirement", UNMET[:5])
def test_a_fact_that_is_not_known_refuses_also_under_not(requirement):
    nothing = replace(FACTS, lookup={}.get, roles=None, permissions=None, channels=None)
    assert not judge({"not": requirement}, nothing).is_met


def test_a_cooldown_starts_only_when_the_whole_is_met_and_says_how_long_is_left():
    assert judge({"cooldown": "1m"}, FACTS).cooldowns == ((f"{ANN}:60", 60),)
    assert judge({"cooldown": "1m", "user": OTHER}, FACTS).cooldowns == ()
    assert judge(UNMET[4], FACTS).wait == 20
