import re
from collections.abc import Iterator
from datetime import datetime

import click

from counsel.chat.slack import ids as slack_ids
from counsel.chat.slack import links as slack_links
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
    """Tell what each agent did with a message or an event, and why.

    Long-press or right-click the message, and copy its link. Its id works too.
    For an event, give the sender's delivery id, the --key of `notify`, or a key like event:12.
    """
    found = _message_in(link.strip())
    stories: Json = {}
    for name in chosen(None):
        try:
            if found:
                stories[name] = _of_event(name, found[1]) or ask(
                    name, "why", message_id=found[1], chat_id=found[0]
                )
            elif story := _of_event(name, link.strip()):
                stories[name] = story
        except CounselError as error:
            stories[name] = {"error": str(error)}
    if not found and all("error" in story for story in stories.values()):
        raise CounselError(
            "That is not a message link, and no running agent has such an event. "
            "Right-click the message and choose Copy Message Link."
        )
    if as_json:
        say_json(stories)
        return
    for name, story in stories.items():
        say(f"{name}: " + "\n  ".join(_tell(story)))


def _message_in(text: str) -> tuple[str | None, str] | None:
    """Return the chat's id, if the text has one, and the message's."""
    if found := _MESSAGE.fullmatch(text):
        return found[1] or found[2], found[3]
    if slack_ids.is_id(text) and slack_ids.split(text)[1]:
        return None, text
    return next(iter(slack_links.messages_in(text)), None)


def _of_event(agent: str, name: str) -> Json | None:
    event: Json | None = ask(agent, "event", name=name)
    if event is None:
        return None
    if event["wake_key"] is None:
        return {
            "state": "not taken",
            "reason": event["result"],
            "rule": f"the route {event['route']}",
            "event": event,
        }
    story: Json = ask(agent, "why", message_id=event["wake_key"])
    return {**story, "event": event} if story else None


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
    if (event := story.get("event")) and event["is_folded"]:
        yield f"{event['key']} was folded into {event['wake_key']}"
    for turn in story.get("turns", ()):
        outcome = turn["outcome"] or "running"
        yield f"{_time(turn['started_at'])} turn {turn['id']}: {outcome}, ${turn['cost_usd']:.4f}"
    for post in story.get("posts", ()):
        yield f"reply in {post['chat_id']}: {post['state']} {post['message_id'] or post['error']}".rstrip()


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M:%S")
