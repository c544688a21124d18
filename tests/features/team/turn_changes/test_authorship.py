from pathlib import Path

import pytest

from counsel.features.team.turn_changes.authorship import Author, Call, author_of

APP = Path("/app")


def call(began, ended, *named):
    return Call("", None, set(named), began, ended)


@pytest.mark.parametrize(
    ("times", "own", "other", "author"),
    [
        ([1], call(0, 2), call(3, 4), Author.THE_TURN),
        ([2.5], call(0, 2), call(3, 4), Author.THE_TURN),  # such as by a hook after the call
        ([1], call(0, 2, APP), call(0, 9, Path("/lib")), Author.THE_TURN),
        ([1], call(0, 9), call(0, 2, APP), Author.ANOTHER_SESSION),
        ([3.5], call(0, 2, APP), call(3, 4), Author.ANOTHER_SESSION),
        ([1, 3.5], call(0, 2, APP), call(3, 4), Author.BOTH),
        ([1], call(0, 2), call(0, 2), Author.BOTH),
        ([1, 60], call(0, 2, APP), call(3, 4), Author.BOTH),  # a person's edit, while the model thinks
        ([1], call(0, 2, APP), call(3, 4, APP), Author.BOTH),
    ],
)
def test_a_file_belongs_to_the_call_that_ran_when_it_changed(times, own, other, author):
    assert author_of(APP, times, [own], [other]) is author
