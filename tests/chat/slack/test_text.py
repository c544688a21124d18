"""Slack's markup, commands and threads, as far as they need no connection."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counsel.chat.interaction import Command, Option
from counsel.chat.slack import commands, encoding, links, mrkdwn
from counsel.chat.slack.addressees import Line, addressee
from counsel.core.components import NOBODY, Pings
from counsel.core.errors import CounselError

ANN, OPS, CHANNEL = "U01ANN00000", "S01OPS00000", "C01HOME0000"


class Names:
    def name_of(self, id_):
        return {ANN: "ann", OPS: "ops"}.get(id_)

    def link(self, chat_id, message_id=""):
        return links.link("https://acme.slack.com/", chat_id, message_id)


def converted(text, pings=NOBODY):
    return mrkdwn.from_markdown(text, pings, Names()).replace("\u200b", "")


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**bold**, *slanted*, ~~gone~~ and 2 * 3 * 4", "*bold*, _slanted_, ~gone~ and 2 * 3 * 4"),
        ("## Plan\n- one\n  * two\n> said\n-# small", "*Plan*\n• one\n  • two\n> said\n_small_"),
        ("## **Step 1**: do\n# The **big** plan", "*Step 1: do*\n*The big plan*"),
        ("[`app.py`](https://a.example/app.py)", "<https://a.example/app.py|`app.py`>"),
        ("a < b && c > d", "a &lt; b &amp;&amp; c &gt; d"),
        ("```python\nif a < b: f(**c, **d)\n```", "```\nif a &lt; b: f(**c, **d)\n```"),
        ("`**x**` and snake_case_name", "`**x**` and snake_case_name"),
        ("[docs](https://a.example/?x=1&y=2)", "<https://a.example/?x=1&amp;y=2|docs>"),
        ("See **https://a.example/f_(x)**.", "See *<https://a.example/f_(x)>*."),
        (f"<@{ANN}> <@&{OPS}> <#{CHANNEL}>", f"@ann @ops <#{CHANNEL}>"),
        ("<t:1798761600:R>", "<!date^1798761600^{date_short_pretty} {time}|2027-01-01 00:00 UTC>"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, expected):
    assert converted(markdown) == expected


def test_pings_decide_who_is_notified():
    text = f"<@{ANN}> <@&{OPS}> @here `<@{ANN}> @here`"
    allowed = Pings(roles=[OPS], any_person=True, everyone=True)
    assert converted(text, allowed) == f"<@{ANN}> <!subteam^{OPS}> <!here> `&lt;@{ANN}&gt; @here`"


PIECES = [
    *"<>!@|`*[]()\\\n&",
    "```",
    "&lt;",
    "here",
    "<!channel>",
    f"<@{ANN}>",
    f"<!subteam^{OPS}>",
    "https://a",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_text_notifies_anybody_by_itself(text):
    assert not re.search("<[!@]", mrkdwn.from_markdown(text, NOBODY, Names()))


def test_a_text_that_grows_by_escaping_still_fits_slacks_blocks():
    blocks = encoding.message("```\n" + "<&>\n" * 490 + "```", NOBODY, Names())["blocks"]
    texts = [block["text"]["text"] for block in blocks]
    assert max(map(len, texts)) <= 3000 and "".join(texts).count("&lt;&amp;&gt;") == 490
    assert all(text.count("```") == 2 for text in texts)


def test_what_slack_made_of_a_persons_text_is_undone():
    stored = f"`<http://setup.py|setup.py>` &lt;b&gt; &amp;lt; <!here> <!subteam^{OPS}|@ops> <https://a.example|it>"
    assert mrkdwn.to_markup(stored) == f"`setup.py` <b> &lt; @here <@&{OPS}> [it](https://a.example)"


def test_a_link_names_its_thread_and_its_message():
    thread, message = f"{CHANNEL}-1798761600000100", f"{CHANNEL}-1798761700000200"
    assert links.messages_in(f"See {Names().link(thread, message)}.") == [(thread, message)]


def option(name, kind, is_required=False):
    return Option(name, kind, "", is_required)


COMMANDS = [
    Command("stop", "Stop", (option("all", bool), option("everything", bool))),
    Command("goal", "Set a goal", (option("text", str, True), option("usd", float))),
    Command("pairing", "Pair", (option("approve", str), option("deny", str))),
]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Stop everything", ("stop", {"everything": True})),
        ("stop all:no", ("stop", {"all": False})),
        ("goal don't break Ann's build usd=2.5", ("goal", {"text": "don't break Ann's build", "usd": 2.5})),
        ("goal text:“usd=1 or less”", ("goal", {"text": "usd=1 or less"})),
        ("pairing deny ABC", ("pairing", {"deny": "ABC"})),
    ],
)
def test_a_line_is_read_as_a_subcommand_with_options(line, expected):
    assert commands.parse(line, "alpha", COMMANDS) == expected


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", r"`/alpha stop \[all\] \[everything\]` Stop"),
        ("stpo", "Did you mean stop"),
        ("goal", "`text` is missing"),
        ("goal x usd=nan", "takes a number"),
        ("pairing ABC", "cannot tell which option"),
    ],
)
def test_a_line_that_is_unclear_gets_advice(line, advice):
    with pytest.raises(CounselError, match=advice):
        commands.parse(line, "alpha", COMMANDS)


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ([("ann", "alpha")], "alpha"),
        ([("ann", "alpha"), ("alpha", None), ("ann", None)], "alpha"),
        ([("ann", "alpha"), ("alpha", None), ("bob", "ann")], "bob"),
        ([("alpha", None), ("ann", "bob")], "bob"),
        ([("ann", None)], None),
    ],
)
def test_a_reply_in_a_thread_is_for_the_last_other_speaker_or_whom_its_author_last_mentioned(
    earlier, expected
):
    assert addressee([Line(*line) for line in earlier], "ann") == expected
