import re
from collections.abc import Iterator
from datetime import datetime

import click

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import ask, chosen
from counsel.ctl.output import say, say_json

_MESSAGE = re.compile(
    r"<?(?:https://\S+/channels/(?:@me|\d+)/(\d{1,20})/|(\d{1,20})-)?(\d{15,20})/?>?", re.ASCII
)


@click.command()
@click.argument("link", metavar="MESSAGE-LINK")
@click.option("--json", "as_json", is_flag=True, help="Print an object with each agent's record.")
def command(link: str, as_json: bool) -> None:
    """Tell what each agent did with a message, and why.

    In Discord, long-press or right-click the message and choose Copy Message Link. Its id works too.
    """
    if not (found := _MESSAGE.fullmatch(link.strip())):
        raise CounselError(
            "That is not a message link. Right-click the message and choose Copy Message Link."
        )
    stories: Json = {}
    for name in chosen(None):
        try:
            stories[name] = ask(name, "why", message_id=found[3], chat_id=found[1] or found[2])
        except CounselError as error:
            stories[name] = {"error": str(error)}
    if as_json:
        say_json(stories)
        return
    for name, story in stories.items():
        say(f"{name}: " + "\n  ".join(_tell(story)))


def _tell(story: Json | None) -> Iterator[str]:
    if story is None:
        yield "has no record of it, and cannot see it. Check that its bot may view and read that channel."
        return
    if "error" in story:
        yield story["error"]
        return
    yield story["state"] + (f" ({story['reason']})" if story["reason"] else "")
    if "created_at" in story:
        yield f"{_time(story['created_at'])} stored, from {story['user']}"
    yield f"rule: {story['rule']}"
    for turn in story.get("turns", ()):
        outcome = turn["outcome"] or "running"
        yield f"{_time(turn['started_at'])} turn {turn['id']}: {outcome}, ${turn['cost_usd']:.4f}"
    for post in story.get("posts", ()):
        yield f"reply in {post['chat_id']}: {post['state']} {post['message_id'] or post['error']}".rstrip()


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M:%S")
