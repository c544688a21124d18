"""Names the slips that people make in YAML: those that it refuses obscurely, and those that it misreads."""

import re

import yaml

BAD_ESCAPE = "a backslash in double quotes begins an escape. Use single quotes."

_ODD_SPACE = "holds a no-break or invisible space, as text copied from a web page does. Type it again."
_ODD = "[\u00a0\u200b\u202f\u2060\u3000\ufeff]"
_ODD_AT_AN_EDGE = re.compile(rf"(^|:){_ODD}|{_ODD}$")
_UNUSABLE = re.compile("[\0\ud800-\udfff]")
_NAME_AS_COMMENT = re.compile(r" +#[^\s#]")
_BY_PROBLEM = {
    "'\\t'": "YAML does not take tabs here. Use spaces.",
    "escape": BAD_ESCAPE,
    "another document": "a --- line begins a second document. Remove it.",
    "end of stream": "a quote is not closed. Close it.",
    "cannot start any token": "a value that starts with @, % or ` needs quotes.",
    "alias": "a value that starts with * needs quotes.",
}
_OTHERWISE = "Check the indentation, the space after each colon, and quotes around text with : or #."


def in_syntax(error: yaml.MarkedYAMLError, source: str) -> tuple[int, str]:
    """The line, and what to do."""
    problem = error.problem or "invalid YAML"
    began_earlier = any(sign in problem for sign in ("expected ':'", "end of stream", "<stream end>"))
    mark = (began_earlier and error.context_mark) or error.problem_mark
    number, lines = mark.line + 1 if mark else 1, dict(enumerate(source.split("\n"), 1))
    if lines.get(number, "").startswith("```"):
        return number, "a Markdown code fence is not YAML. Remove the ``` lines."
    # YAML notices a missing space after a colon only on the next line.
    for near in (number, number - 1):
        if _ODD_AT_AN_EDGE.search(lines.get(near, "")):
            return near, _ODD_SPACE
    known = (advice for sign, advice in _BY_PROBLEM.items() if sign in f"{error.context} {problem}")
    return number, next(known, f"{problem}. {_OTHERWISE}")


def in_node(node: yaml.Node, source: str) -> str | None:
    """What to do, if YAML has read it otherwise than it was meant."""
    if node.tag.startswith("!"):
        return "YAML reads ! as a tag, and Counsel has none. Put the value in quotes."
    if not isinstance(node, yaml.ScalarNode):
        return None
    if _UNUSABLE.search(node.value):
        return BAD_ESCAPE
    if node.style:
        return None
    if not node.value and _NAME_AS_COMMENT.match(source, node.end_mark.index):
        return "has no value, since YAML reads #name as a comment. Give the id, or put text in quotes."
    if _ODD_AT_AN_EDGE.search(node.value):
        return _ODD_SPACE
    if re.fullmatch(r"[“„‘].*[”“’]", node.value):
        return 'has curly quotes, which YAML takes as text. Use straight ones: "…".'
    return None
