"""Shows a text on a card so that a person sees exactly what it is."""

import re

# Control, direction and zero-width characters could make one text look like another.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)


def visible(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def fenced(text: str) -> str:
    """For a code block. A run of backticks would end the block, and the rest would be read as Markdown."""
    return re.sub("`(?=`)", "`\u200b", text)
