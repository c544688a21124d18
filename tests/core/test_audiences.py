from hypothesis import given
from hypothesis import strategies as st

from counsel.core.audiences import TEAM, Audience, Member, Viewers, may_read

ROLES, PEOPLE = st.frozensets(st.sampled_from("rst")), st.frozensets(st.sampled_from("ab"))
VIEWERS = st.builds(
    Viewers,
    allowed_people=PEOPLE,
    denied_people=PEOPLE,
    allowed_roles=ROLES,
    denied_roles=ROLES,
    default_roles=ROLES,
    everyone=st.booleans(),
)


def test_a_private_chat_reads_itself_and_the_team_and_a_guest_only_itself():
    everyone = TEAM, Audience("1"), Audience("2"), Audience("3", is_guest=True)
    table = [[source.key for source in everyone if may_read(reader, source)] for reader in everyone]
    assert table == [["team"], ["team", "1"], ["team", "2"], ["guest-3"]]
    assert [Audience.from_key(audience.key) for audience in everyone] == list(everyone)


@given(VIEWERS, VIEWERS, ROLES, ROLES, ROLES)
def test_a_channel_covers_another_only_if_none_of_its_readers_is_shut_out(source, asking, a, b, c):
    named = [Member("a", a), Member("b", b)]
    if source.cover(asking, named):
        assert all(source.include(member) for member in (*named, Member("c", c)) if asking.include(member))
