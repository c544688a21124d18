"""What the model is told for a round of a goal, and what the judge is told after one. Pure."""

from collections.abc import Sequence

from counsel.core.costs import dollars
from counsel.core.envelope import note, shorten, tag
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.features.triggers.goals.store import Goal, Round

_ROUNDS_SHOWN = 10
_WORK = (
    "This is round {number} of your goal, which has {left} left. {decides} Until then you get further "
    "rounds. Do the work now, and end with a short report of what you tried and what is left: it is posted, "
    "and it is your log in later rounds. If you open a pull request from a `worktree`, delegate, or ask "
    "for an approval, end your turn; the goal waits for the answer."
)
_BY_CHECK = "It is met when its check exits 0. Fix the cause; never weaken or get around the check."
_BY_JUDGE = "A separate session judges your report and your files against it, so put the result in them."
_JUDGE = (
    "You are the judge of the goal below, and another session has worked on it. Do none of the work. Decide "
    "from its reports, and from files that you read, whether the whole goal is met. A bare claim is no "
    "evidence. Begin your answer with the line MET or the line NOT MET, and then say why, or what is missing."
)


def for_round(goal: Goal, number: int, earlier: Sequence[Round], session: Session) -> Wake:
    check = goal.terms.check
    parts = [_log(earlier[-_ROUNDS_SHOWN:], 1000)]
    if goal.output:
        about = {"of": "the goal's check", "command": check} if check else {"of": "the goal's judge"}
        parts.append(tag("counsel-output", goal.output, about | {"untrusted": "true"}))
    left, decides = dollars(goal.limit_usd - goal.spent_usd), _BY_CHECK if check else _BY_JUDGE
    parts.append(note(_WORK.format(number=number, left=left, decides=decides)))
    return _wake(goal, round_key(goal, number), session, parts)


def for_judge(goal: Goal, rounds: Sequence[Round], session: Session) -> Wake:
    parts = [_log(rounds[-_ROUNDS_SHOWN:-1], 1000), _log(rounds[-1:], len(rounds[-1].report)), note(_JUDGE)]
    return _wake(goal, f"goal:{goal.id}:judge:{goal.revision}", session, parts)


def probe(goal: Goal, session: Session) -> Wake:
    """For asking whether a round would be held. It is never submitted."""
    return _wake(goal, f"goal:{goal.id}", session, [])


def round_key(goal: Goal, number: int) -> str:
    return f"goal:{goal.id}:{number}"


def _log(rounds: Sequence[Round], length: int) -> str:
    return "\n".join(
        tag(
            "counsel-round",
            shorten(found.report, length) or "(no report)",
            {"number": str(found.number), "outcome": found.outcome, "untrusted": "true"},
        )
        for found in rounds
    )


def _wake(goal: Goal, key: str, session: Session, background: Sequence[str]) -> Wake:
    return Wake(
        key,
        goal.chat_id,
        goal.terms.prompt,
        Source.GOAL,
        conversation=session.key,
        origin=goal.audience.key,
        meta={"source": "goal", "goal": goal.key, "user": goal.asker.name},
        background="\n".join(filter(None, background)),
        asker=goal.asker,
    )
