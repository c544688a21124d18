"""Cuts long text into messages that each read well alone."""

import re
import unicodedata
from collections.abc import Iterator

from counsel.core.limits import CHUNK_UNITS, CHUNKS_PER_POST, UPLOAD_BYTES, UPLOAD_FILES
from counsel.core.types import Post, Upload

_FENCE = re.compile(r"(`{3,8})([\w+#.-]{0,20}(?=\n))?")
_UNBREAKABLE = re.compile(r"\[[^\[\]\n]{1,300}\]\(\S{1,2000}?\)|<[@#:/at][^<>\n]{1,100}>|https?://\S+")
_LONGEST_CLOSER = len("\n````````")
_JOINER = "\u200d"


def units(text: str) -> int:
    """Length as Discord counts it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def fit(text: str, limit: int) -> str:
    """The longest start of `text` that has at most `limit` units."""
    head = text[:limit]
    while (excess := units(head) - limit) > 0:
        head = head[: -((excess + 1) // 2)]
    return head


def split(text: str, limit: int = CHUNK_UNITS) -> list[str]:
    return [chunk for chunk, _ in _pieces(text, limit)]


def split_at_most(text: str, count: int, limit: int = CHUNK_UNITS) -> tuple[list[str], str]:
    """The first `count` chunks, and the text that they leave."""
    chunks: list[str] = []
    for chunk, rest in _pieces(text, limit):
        chunks.append(chunk)
        if len(chunks) == count:
            return chunks, rest
    return chunks, ""


def split_post(post: Post) -> tuple[list[str], list[Upload]]:
    """Return the text of each message, and the files. Text past the last message becomes a file."""
    texts, rest = split_at_most(post.text, CHUNKS_PER_POST)
    overflow = [Upload("rest-of-message.md", rest.encode()[:UPLOAD_BYTES])] if rest else []
    return texts, [*overflow, *post.files][:UPLOAD_FILES]


def _pieces(text: str, limit: int) -> Iterator[tuple[str, str]]:
    rest = text.strip()
    while len(rest) > limit or units(rest) > limit:
        cut = _best_cut(rest, len(fit(rest, limit - _LONGEST_CLOSER)))
        head, rest = rest[:cut], rest[cut:]
        if fence := _open_fence(head):
            head = f"{head}\n{fence[1]}"
            rest = rest.removeprefix("\n")
            closes_at_once = rest.startswith(fence[1])
            rest = rest[len(fence[1]) :].lstrip() if closes_at_once else f"{fence[0]}\n{rest}"
        else:
            rest = rest.lstrip("\n").removeprefix(" ")
        if head.strip():
            yield head.rstrip(), rest
    if rest.strip():
        yield rest, ""


def _open_fence(text: str) -> re.Match[str] | None:
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif len(fence[1]) >= len(opened[1]):
            opened = None
    return opened


def _best_cut(text: str, room: int) -> int:
    # Cutting after the longest code fence that can be reopened makes sure that the rest gets shorter.
    least = min(32, room // 2)
    window = text[: room + 2400]
    spans = [found.span() for pattern in (_UNBREAKABLE, _FENCE) for found in pattern.finditer(window)]

    def is_free(cut: int) -> bool:
        return not any(start < cut < end for start, end in spans)

    for separator in ("\n\n", "\n", " "):
        cut = room + 1
        while (cut := text.rfind(separator, room // 2, cut)) > 0:
            if is_free(cut):
                return cut
    between_characters = [cut for cut in range(room, least, -1) if not _joins_previous(text, cut)]
    return next(filter(is_free, between_characters), between_characters[0] if between_characters else room)


def _joins_previous(text: str, at: int) -> bool:
    """Whether a cut here would take apart what a reader sees as one character."""
    char = text[at]
    if _JOINER in (char, text[at - 1]) or unicodedata.category(char).startswith("M"):
        return True
    if "\U0001f3fb" <= char <= "\U0001f3ff" or "\U000e0020" <= char <= "\U000e007f":  # skin tones, flag tags
        return True
    start = at
    while start >= 0 and "\U0001f1e6" <= text[start] <= "\U0001f1ff":  # a flag is a pair of these
        start -= 1
    return start < at and (at - start) % 2 == 0
