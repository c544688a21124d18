"""Slack takes a reaction by the emoji's name."""

import re
import unicodedata

# Those in common use whose name in Slack is not their name in Unicode.
_NAMES = {
    "⏳": "hourglass_flowing_sand",
    "✅": "white_check_mark",
    "❌": "x",
    "👍": "+1",
    "👎": "-1",
    "🎉": "tada",
    "🙏": "pray",
    "❤": "heart",
    "👋": "wave",
    "👏": "clap",
    "👌": "ok_hand",
    "🙌": "raised_hands",
    "💪": "muscle",
    "💯": "100",
    "😀": "grinning",
    "😄": "smile",
    "😅": "sweat_smile",
    "😂": "joy",
    "😊": "blush",
    "😉": "wink",
    "😢": "cry",
    "🫡": "saluting_face",
    "⚠": "warning",
    "❓": "question",
    "❗": "exclamation",
    "⭐": "star",
    "💡": "bulb",
    "🚫": "no_entry_sign",
    "🛑": "octagonal_sign",
    "🚧": "construction",
    "🚨": "rotating_light",
    "🔍": "mag",
    "☕": "coffee",
}


def name_of(emoji: str) -> str:
    """Take an emoji, or its name with or without colons."""
    emoji = emoji.strip()
    if emoji.isascii():
        return emoji.strip(":")
    return _NAMES.get(emoji[0]) or re.sub(r"\W", "_", unicodedata.name(emoji[0], "unknown").lower())
