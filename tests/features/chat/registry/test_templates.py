import pytest
from hypothesis import given
from hypothesis import strategies as st

from counsel.core.splitting import units
from counsel.features.chat.registry.definitions import templates
from counsel.features.chat.registry.definitions.fields import Mode
from counsel.features.chat.registry.kinds import KINDS
from counsel.features.chat.registry.kinds.waking import untrusted

PIECES = ["{", "}", "{{", "}}", "|", "{{a}}", "{{b|x}}", "\\1", "<", "</untrusted>", "@everyone", "😀"]
awkward = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join)
braceless = st.text(st.characters(exclude_characters="{}"), max_size=8)


@given(st.lists(st.tuples(braceless, st.sampled_from("ab")), max_size=6), awkward, awkward)
def test_values_go_in_exactly_as_they_are(pieces, a, b):
    values = {"a": a, "b": b}
    template = "".join(f"{text}{{{{{name}}}}}" for text, name in pieces)
    assert templates.render(template, values.get) == "".join(text + values[name] for text, name in pieces)


@given(awkward, awkward)
def test_only_the_names_that_a_save_has_checked_are_looked_up(template, value):
    asked = []
    templates.render(template, lambda name: asked.append(name) or value)
    assert asked == [name for name, _ in templates.places(template)]


@given(awkward)
def test_any_text_can_be_written_by_doubling_its_braces(text):
    assert templates.render(text.replace("{{", "{{{{"), {}.get) == text


@given(awkward)
def test_a_members_text_cannot_leave_its_untrusted_tag(text):
    marked = untrusted(text)
    assert text.isdigit() or (marked.count("<"), marked.endswith("</untrusted>")) == (2, True)


@given(awkward.filter(bool), st.integers(1, 3000))
def test_a_message_that_values_made_too_long_is_cut_to_fit(text, times):
    params = KINDS["reply_private"].parse({"content": text * times}, Mode.RUNNING)
    assert units(params.content) <= 2000
    assert (text * times).startswith(params.content.removesuffix("…"))


def test_a_missing_value_is_an_error_unless_there_is_a_fallback():
    assert templates.render("{{ a |none}}, {{b|}}, {{c|empty}}", {"c": ""}.get) == "none, , empty"
    with pytest.raises(templates.Missing, match=r"\{\{a\}\} has no value"):
        templates.render("{{a}}", {}.get)


@pytest.mark.parametrize("text", ["{{7*7}}", "{{a.b()}}", "{{a[0]}}", "{{a", "{{}}", "{{ {{a}} }}"])
def test_what_is_not_a_lookup_is_malformed(text):
    assert templates.is_malformed(text)
