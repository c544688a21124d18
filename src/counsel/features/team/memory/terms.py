"""Turns text into what the index holds, and any query into terms that FTS5 takes as plain words."""

import re
import unicodedata

from counsel.core import small_words

LONGEST_QUERY = 2000
_MOST_TERMS = 32
_SMALL_WORDS = small_words.ENGLISH | small_words.OTHERS
_MENTION = re.compile(r"<[@#][^<>\s]*>")
_WORD = re.compile(r"[^\W\d_]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Thai, kana, Han and Hangul, which put no spaces between words or before endings.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f]+")


def searchable(text: str) -> str:
    """Each unspaced character begins a term of two, so that a search finds it wherever it stands."""
    return _UNSPACED.sub(lambda run: f" {_pairs(run[0])} {run[0][-1]} ", _fold(text))


def query_terms(query: str, *, only_telling: bool = False) -> list[str]:
    """`only_telling` leaves out mentions, and words such as "the"."""
    query = _MENTION.sub(" ", query) if only_telling else query
    spaced = _UNSPACED.sub(lambda run: f" {_pairs(run[0]) or run[0]} ", _fold(query[:LONGEST_QUERY]))
    words = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in spaced).split()
    words = [word for word in words if word not in _SMALL_WORDS] if only_telling else words
    terms = (f'"{word}"*' if len(word) == 1 and _UNSPACED.match(word) else f'"{word}"' for word in words)
    return list(dict.fromkeys(terms))[:_MOST_TERMS]


def is_english_sentence(query: str) -> bool:
    words = _WORD.findall(query.lower())
    english = sum(word in small_words.ENGLISH for word in words)
    foreign = sum(word in small_words.OTHERS or not word.isascii() for word in words)
    return english > 2 * foreign


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("\ufe0f", "")
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def _pairs(run: str) -> str:
    return " ".join(run[start : start + 2] for start in range(len(run) - 1))
