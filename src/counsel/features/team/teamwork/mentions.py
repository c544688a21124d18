"""The model knows its teammates by name, and `@name` in what it says becomes a real mention."""

from dataclasses import replace

from counsel.claude.spec import SessionSpec
from counsel.config.load import Config
from counsel.config.roster import role_of, teammate_ids
from counsel.core import markup
from counsel.core.sessions import Session
from counsel.core.types import Post
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded

_GUIDE = """\
# Your team

{roster}

Their messages have `is_bot="true"`; answer those with `reply`. Writing @name in a channel wakes that \
teammate and costs a turn, so do it only when you need them to act or they asked you something, never to \
thank or agree. They do not share your context: give them all they need. Say so when you disagree."""


def guide(config: Config) -> str:
    lines = [f"- @{name}: {role_of(config, name)}".removesuffix(": ") for name in teammate_ids(config)]
    return _GUIDE.format(roster="\n".join(lines)) if lines else ""


def setup(runtime: Runtime) -> None:
    text = guide(runtime.config)

    def refresh(_: Reloaded) -> None:
        nonlocal text
        text = guide(runtime.config)

    def introduce(spec: SessionSpec, _session: Session) -> None:
        if text:
            spec.prompt.append(text)

    def link(post: Post) -> Post:
        if post.pings or not runtime.chat.is_on_server(post.chat_id):
            return post
        return replace(post, text=markup.with_mentions(post.text, teammate_ids(runtime.config)))

    runtime.signals.on(Reloaded, refresh)
    runtime.plugs.session_setup.add("teammates", introduce)
    runtime.plugs.text_filters.add("mentions", link)
