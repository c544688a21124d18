"""The model knows its teammates by name, and `@name` in what it says becomes a real mention."""

import re
from collections.abc import Mapping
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

# Code and links are matched first, so that a name inside them is passed over.
_CODE_OR_NAME = re.compile(
    r"```.*?(?:```|\Z)|``[^\n]+?``|`[^`\n]+`|https?://\S+"
    r"|(?<![A-Za-z0-9\\/<@.+-])@(?P<name>[\w-]+)(?P<path>[/.@][A-Za-z0-9])?",
    re.DOTALL,
)


def with_mentions(text: str, ids: Mapping[str, str]) -> str:
    def mention(found: re.Match[str]) -> str:
        written = found["name"]
        if not written or found["path"]:
            return found[0]
        # Markdown's underscores, a dash, or a script without spaces can follow a name directly.
        in_ascii = re.split(r"[^\x00-\x7f]", written)[0]
        for name in (written, in_ascii, in_ascii.rstrip("_-")):
            if bot_id := ids.get(name.lower()):
                return f"{markup.person(bot_id)}{written[len(name) :]}"
        return found[0]

    return _CODE_OR_NAME.sub(mention, text) if ids and "@" in text else text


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
        return replace(post, text=with_mentions(post.text, teammate_ids(runtime.config)))

    runtime.signals.on(Reloaded, refresh)
    runtime.plugs.session_setup.add("teammates", introduce)
    runtime.plugs.text_filters.add("mentions", link)
