"""What an approver sees, and what their answer covers."""

import pytest

from counsel.core.calls import fingerprint
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.splitting import units
from counsel.features.sandbox.approvals.answers import answer_in, choice_in
from counsel.features.sandbox.approvals.cards import cards
from counsel.features.sandbox.approvals.rules import narrow_rule
from counsel.features.sandbox.approvals.store import Request


def card_for(tool, **arguments):
    (card,) = cards(Request("id", tool, arguments, "main", "1", "1", True, 0))
    return card


def test_a_command_too_long_for_a_message_is_attached_whole():
    command = "echo 😀" * 2000 + "; rm -r data"
    card = card_for("Bash", command=command)
    assert units(card.text) < MESSAGE_UNITS - 300 and "only the start" in card.text
    assert card.files[0].data.decode() == command


def test_an_edit_is_shown_as_a_diff_with_its_other_arguments():
    card = card_for("Edit", file_path="/w/a.py", old_string="a\nb", new_string="a\nc", replace_all=True)
    assert " a\n-b\n+c\n# replace_all: true" in card.text
    assert "Always allows `Edit(/w/a.py)`" in card.text


def test_a_command_can_neither_end_its_code_block_nor_hide_characters():
    text = card_for("Bash", command="ls ```` \u202eok\r").text
    assert text.count("```") == 2
    assert "\\u202eok\\u000d" in text


def test_an_answer_covers_only_the_same_call_however_it_is_described():
    call = {"command": "rm *.tmp", "description": "Tidy"}
    assert fingerprint("Bash", call) == fingerprint("Bash", call | {"description": "Clean"})
    assert fingerprint("Bash", call) != fingerprint("Bash", call | {"run_in_background": True})
    assert narrow_rule("Bash", call) != narrow_rule("Bash", {"command": "rm a.tmp"})
    assert narrow_rule("WebFetch", {"url": "https://a.test@b.test/x"}) == "WebFetch(domain:b.test)"


@pytest.mark.parametrize(
    ("text", "choice"), [("Yes!", "allow"), ("no.", "deny"), ("yes, but not that", None), ("not yet", None)]
)
def test_only_a_plain_word_decides(text, choice):
    assert choice_in(text) == choice


@pytest.mark.parametrize(("text", "answer"), [("1", "2"), ("2", "2"), ("1, 3", "2, 8"), ("9", "9")])
def test_a_number_picks_an_option_unless_an_option_is_called_so(text, answer):
    question = {"options": [{"label": label} for label in "248"], "multiSelect": True}
    assert answer_in(text, question) == answer
