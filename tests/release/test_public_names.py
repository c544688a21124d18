from tests.release import public_names


def test_no_released_name_has_disappeared():
    assert not public_names.released() - set(public_names.current())


def test_every_name_is_on_the_list():
    assert not set(public_names.current()) - public_names.released(), "run: make docs"
