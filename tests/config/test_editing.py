import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from counsel.config.editing import set_key
from counsel.config.files import write_file
from counsel.config.yamlfile import parse_yaml, read_yaml
from counsel.core.errors import ConfigError

LAYOUTS = [
    "",
    "# only a comment",
    "model: opus  # one\nallow:  # two\n\n# three\n",
    "allow:\n  users:\n    - a  # one\n    - 'b'\n  # two\n  dms: disabled\nmodel: opus  # three",
    "allow:\r\n    users:\r\n    - a\r\n    - b\r\n# one\r\n",
    "---\nallow: {users: [a, b], dms: disabled}  # one\n",
    "allow:\n  users: [\n    a,\n    b,\n  ]\nmodel: |\n  opus\n# one\n",
    "allow: {}\n",
    "allow:\n  users: a  # one\n",
]
words = st.sampled_from(
    ["a", "b", "c", "", "null", "x: y", "#z", "it's", '"', "é\n", "😀", "\x7f", "\u2028", "- a"]
)


@settings(max_examples=100)
@given(
    st.sampled_from(LAYOUTS),
    st.sampled_from([("model",), ("allow", "users"), ("allow", "dms"), ("env", "A")]),
    words | st.lists(words, unique=True, max_size=3),
)
def test_setting_a_key_changes_that_key_alone_and_keeps_the_comments(text, keys, value):
    wanted = parse_yaml(text, "f").data
    (wanted.setdefault(keys[0], {}) if keys[1:] else wanted)[keys[-1]] = value
    edited = set_key(text, keys, value, "f")
    assert parse_yaml(edited, "f").data == wanted
    on_an_item = {"# one"} if "- a  # one" in text and keys == ("allow", "users") else set()
    assert set(re.findall(r"# \w+", text)) - on_an_item <= set(re.findall(r"# \w+", edited))
    assert ("\r\n" in edited) == ("\r\n" in text)


def test_a_list_grows_and_shrinks_around_the_comments_of_its_other_items():
    text = "users:\n  - a  # first\n  - b  # second\nmodel: opus\n"
    assert set_key(text, ("users",), ["a", "c"], "f") == "users:\n  - a  # first\n  - c\nmodel: opus\n"


def test_a_change_that_an_alias_would_carry_elsewhere_is_refused():
    with pytest.raises(ConfigError, match="users: cannot be changed as it is written"):
        set_key("users: &people [a]\napprovers: *people\n", ("users",), ["a", "b"], "f")


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"a-[]{},\"'#&*!|>?%\\\t\n", ": ", "  ", "<<", "*a", "&a", "---"])))
def test_any_text_is_read_or_gets_a_problem_with_its_file(pieces):
    try:
        problems = read_yaml("".join(pieces), "f").problems.values()
    except ConfigError as error:
        problems = error.problems
    assert all(problem.startswith("f:") for problem in problems)


def test_a_rewritten_file_keeps_its_mode_and_the_link_to_it(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o640)
    link.symlink_to(real)
    write_file(link, "new")
    assert link.is_symlink() and (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o640)
    assert sorted(tmp_path.iterdir()) == [link, real]
