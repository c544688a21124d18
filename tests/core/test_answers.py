import pytest

from counsel.core import answers, faults, stalls
from counsel.core.answers import Answer, Phase
from counsel.core.faults import Kind
from counsel.core.stalls import OpenTool
from counsel.core.tables import without_tables

LONG = "The certificate ran out on Monday. " * 12
STEPS = {
    "asked": answers.asked,
    "stop": answers.stopped_writing,
    "work": answers.worked,
    "react": answers.reacted,
    "conclude": lambda answer: answers.concluded(answer)[0],
}


def after(steps):
    """A step is one of STEPS, `reply TEXT`, or text that the model writes."""
    answer = Answer()
    for step in steps:
        if step.startswith("reply "):
            answer = answers.replied(answer, step.removeprefix("reply "))
        else:
            answer = STEPS[step](answer) if step in STEPS else answers.wrote(answer, step)
    return answer


@pytest.mark.parametrize(
    ("steps", "phase"),
    [
        ([], Phase.OWED),
        (["work"], Phase.OWED),
        (["reply Hi"], Phase.ANSWERED),
        (["react"], Phase.ANSWERED),
        (["reply On it", "work"], Phase.WORKING_ON),
        (["reply On it", "work", "reply Built"], Phase.ANSWERED),
        (["reply Hi", "asked"], Phase.OWED),
        (["conclude", "work", "reply Hi"], Phase.CONCLUDED),
        (["conclude", "asked"], Phase.OWED),
    ],
)
def test_a_turn_moves_through_its_phases(steps, phase):
    assert after(steps).phase is phase


@pytest.mark.parametrize(
    ("steps", "posted"),
    [
        (["At 14:05."], "At 14:05."),
        (["At 14:05.", "Noted."], "At 14:05.\n\nNoted."),
        (["The train leaves at 14:05.", "work", "Saved."], "The train leaves at 14:05.\n\nSaved."),
        (["The train leaves at 14:05.", "work"], "The train leaves at 14:05."),
        (["Let me look.", "work", "It leaves at 14:05."], "It leaves at 14:05."),
        (
            ["Running it again will lose data.", "work", "Saved."],
            "Running it again will lose data.\n\nSaved.",
        ),
        (["It fails.", "work", "The test was wrong, and passes now."], "The test was wrong, and passes now."),
        (["Fixed.", "stop", "work", "And the tests pass too."], "Fixed.\n\nAnd the tests pass too."),
        (["At 14:05.", "stop", "asked", "Platform 2."], "At 14:05.\n\nPlatform 2."),
        (["I will answer.", "reply At 14:05.", "I have told them."], ""),
        (["reply On it", "work", "Built."], "Built."),
        (["reply Built.", "work", "Built."], ""),
        (["reply One moment.", LONG], LONG.strip()),
        ([LONG, "reply See above."], LONG.strip()),
        (["react", "The train leaves at 14:05."], "The train leaves at 14:05."),
        (["react", "The reactor is down."], "The reactor is down."),
        (["react", "列车十四点零五分开。"], "列车十四点零五分开。"),
        (["react", "Done."], ""),
        (["At 14:05.", "conclude", "I wrote a note."], ""),
        (["NO_REPLY"], ""),
        (["**HEARTBEAT_OK**"], ""),
        (["[SILENT]"], ""),
        (["No response requested."], ""),
        (["All is well.\nNO_REPLY"], "All is well."),
        (["I pinged db1.\nNo response."], "I pinged db1.\nNo response."),
        (["There was no reply."], "There was no reply."),
    ],
)
def test_what_the_model_meant_as_its_answer_is_posted(steps, posted):
    assert answers.concluded(after(steps))[1] == posted


@pytest.mark.parametrize(
    ("now", "tools", "kind"),
    [
        (599, [], None),
        (600, [], Kind.HUNG),
        (600, ["Agent"], Kind.STUCK),
        (3599, ["Agent", "Bash"], None),
        (3600, ["mcp__slow__search"], Kind.STUCK),
    ],
)
def test_nothing_holds_a_turn_without_limit(now, tools, kind):
    verdict = stalls.judge(now, 0, [OpenTool(name, 0) for name in tools], 600, 3600)
    assert (verdict.fault and verdict.fault.kind) is kind


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (400, "This key requires the anthropic-workspace-id header", Kind.ACCOUNT),
        (400, "You're out of extra usage.", Kind.ACCOUNT),
        (None, "Could not load credentials from any providers", Kind.ACCOUNT),
        (400, "messages.3.content.0.image: could not process image", Kind.MALFORMED),
        (400, "Something new", Kind.REJECTED),
    ],
)
def test_a_rejection_is_told_apart_by_what_it_names(status, text, kind):
    assert faults.classify("unknown", status, text) is kind


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("| Host | Used |\n|---|--:|\n| web-1 | 41% |\nFine.", "```\nHost   Used\nweb-1  41%\n```\nFine."),
        ("a | b\n-|-\n**x** | [y](z)", "- **x**\n  - b: [y](z)"),
        (f"| Job | Why |\n|:-|:-|\n| ci | {'long ' * 9}x |", f"- **ci**\n  - Why: {'long ' * 9}x"),
        ("```\n| a |\n|---|\n```", "```\n| a |\n|---|\n```"),
        ("ls | wc\n---", "ls | wc\n---"),
    ],
)
def test_a_table_becomes_something_that_discord_draws(text, drawn):
    assert without_tables(text) == drawn
