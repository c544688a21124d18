"""What the demo makes of a line, and how it draws one."""

import shlex

import pytest

from counsel.core.envelope import tag
from counsel.core.errors import CounselError
from counsel.ctl.demo import slash
from counsel.ctl.demo.markup import render
from counsel.ctl.demo.script import answer
from counsel.ctl.demo.stage import key_from_environment
from counsel.testing import Request

PUBLISHED = [
    {"name": "status"},
    {"name": "stop", "options": [{"name": "all", "type": 5}]},
    {"name": "model", "options": [{"name": "name", "type": 3}]},
]


def last_call(text, agent="lead"):
    content = tag("channel", text, {"source": "discord", "chat_id": "1"})
    block = answer(Request(agent, {"messages": [{"role": "user", "content": content}]}, {})).blocks[-1]
    return block["name"].removeprefix("mcp__counsel__"), block["input"]


@pytest.mark.parametrize(
    ("text", "tool", "argument"),
    [
        ("Hi there!", "reply", "I'm the lead"),
        ("@lead", "reply", "I'm the lead"),
        ("Please remember: tabs, not spaces", "remember", "tabs, not spaces"),
        ("my name is Ada", "remember", "my name is Ada"),
        ("What's my name?", "recall", "name"),
        ("remember when we ship?", "recall", "ship"),
        ("can you build a website", "delegate", "Build a website"),
        ("ask @engineer to look around", "delegate", "Look around"),
        ("run `uname -a`", "Bash", "uname -a"),
        ("remind me in 10 seconds to stretch", "schedule_create", "10 seconds"),
        ("why?", "reply", "a script cannot"),
    ],
)
def test_the_script_chooses_a_tool_by_keywords(text, tool, argument):
    called, arguments = last_call(text)
    assert called == tool
    assert any(argument in value for value in arguments.values())


@pytest.mark.parametrize(
    "text", ["", "?", "42", "你好？", "'; $(touch x) #", "```\n**", "a\nb\0", "x" * 1990]
)
def test_any_text_gets_an_answer_and_stays_text(text):
    assert last_call(text)[0] in ("reply", "recall")
    task = f"fix {text}."
    assert shlex.split(last_call(task, "engineer")[1]["command"])[:3] == ["echo", f"- {task}", ">>"]
    assert "\x1b" not in render(f"\x1b[2J{text}").plain


def test_discords_markup_is_drawn_as_text():
    markup = "**Ask** <@1> in <#2>\n```sh\nls **x**\n```\n-# `<@1>` [docs](https://example.com)"
    expected = "Ask @one in #two\n│ ls **x**\n<@1> docs (https://example.com)"
    assert render(markup, {"1": "one", "2": "two"}.get).plain == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Status", ("status", {})),
        ("stop all", ("stop", {"all": True})),
        ("stop all: False", ("stop", {"all": False})),
        ("model opus", ("model", {"name": "opus"})),
        ("model name:opus", ("model", {"name": "opus"})),
    ],
)
def test_a_slash_command_takes_options_with_or_without_their_names(text, expected):
    assert slash.parse(text, PUBLISHED) == expected


@pytest.mark.parametrize(
    ("text", "advice"), [("", "Choose from"), ("status now", "no options"), ("stop it", "`all` alone")]
)
def test_a_wrong_slash_command_gets_advice(text, advice):
    with pytest.raises(CounselError, match=advice):
        slash.parse(text, PUBLISHED)


def test_live_without_a_key_is_refused(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    with pytest.raises(CounselError, match="leave out --live"):
        key_from_environment()
