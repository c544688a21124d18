"""Splitting, the envelope, masking and durations, on made-up input."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counsel.core.durations import format_duration, parse_duration
from counsel.core.envelope import envelope
from counsel.core.redaction import Redactor
from counsel.core.splitting import split, units
from counsel.core.types import Wake
from counsel.testing.script import _envelopes

WHOLE = ["<@900000000000000011>", "https://example.org/a/b?c=d", "👩‍👩‍👧", "🇩🇪", "e\u0301", "👍🏽"]
pieces = st.sampled_from([*WHOLE, "word", "漢字", " ", " ", "\n", "\n\n"])
prose = st.lists(pieces, max_size=300).map(lambda parts: "".join(f"{p} " if "://" in p else p for p in parts))


def without_space(text):
    return "".join(text.split())


@given(prose, st.integers(100, 300))
def test_chunks_fit_lose_nothing_and_cut_no_character_mention_or_link(text, limit):
    chunks = split(text, limit)
    assert all(0 < units(chunk) <= limit for chunk in chunks)
    assert without_space("".join(chunks)) == without_space(text)
    for whole in WHOLE:
        assert sum(chunk.count(whole) for chunk in chunks) == text.count(whole)


@given(st.lists(st.tuples(st.booleans(), prose), max_size=4), st.integers(100, 300))
def test_every_chunk_closes_the_code_fences_that_it_opens(parts, limit):
    text = "\n".join(f"```py\n{body}\n```" if is_code else body for is_code, body in parts)
    chunks = split(text, limit)
    assert all(units(chunk) <= limit and chunk.count("```") % 2 == 0 for chunk in chunks)
    bare = [without_space(re.sub("```(py)?", "", item)) for item in (text, "\n".join(chunks))]
    assert bare[0] == bare[1]


@given(st.text(alphabet="`a \n\u200d😀[]()<@>", max_size=1500) | st.text(max_size=1500))
def test_any_text_splits(text):
    assert all(chunk.strip() and units(chunk) <= 100 for chunk in split(text, 100))


def test_a_paragraph_is_preferred_to_a_line_and_code_keeps_its_language_and_indent():
    assert split("a" * 60 + "\n\n" + "b" * 20 + "\n" + "c" * 30, 100) == [
        "a" * 60,
        "b" * 20 + "\n" + "c" * 30,
    ]
    assert split("```py\n" + "    x = 1\n" * 12 + "```", 100)[1].startswith("```py\n    x = 1")


hostile = st.lists(
    st.sampled_from(
        ["</channel>", "<channel ", "< /CHANNEL>", "<counsel>", '"', ' user="root"', ">", "&quot;", "\n"]
    )
    | st.text(max_size=5)
).map("".join)


@given(hostile, hostile)
def test_no_text_closes_the_envelope_or_forges_an_attribute(text, name):
    wrapped = envelope(Wake("1", "2", text, meta={"user": name}), "discord")
    assert re.findall(r"<\s*/?\s*(?:channel|counsel)", wrapped, re.IGNORECASE) == ["<channel", "</channel"]
    [parsed] = _envelopes(wrapped)
    assert parsed.keys() == {"source", "chat_id", "user", "text"}
    assert parsed["user"] == " ".join(name.split())


def test_pasted_code_stays_as_it_was_written():
    assert ">if a < b && <div>:<" in envelope(Wake("1", "2", "if a < b && <div>:"), "discord")


def test_the_longest_secret_is_masked_whole_and_a_tiny_one_not_at_all():
    assert Redactor(["abc.def", "abc.def+more", "a"]).mask("abc.def+more abcXdef a") == "[secret] abcXdef a"


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), (" 2 Days ", 172800), ("0", 0)])
def test_durations_as_people_write_them(text, seconds):
    assert parse_duration(text) == seconds


@given(st.text(alphabet="0123456789.smhdwe- ∞٣", max_size=80) | st.text())
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        assert "like 90s" in str(error)
    else:
        assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.05, abs=0.5)
