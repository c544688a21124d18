"""The private audiences that an agent has on this host."""

from contextlib import suppress

from counsel.config.load import Config
from counsel.config.paths import AgentPaths, Paths
from counsel.config.values import parse_id
from counsel.control.client import NotRunning
from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.ctl.agents import ask
from counsel.shell import opener


def with_a_shell(dirs: AgentPaths) -> list[str]:
    """The ids of the chats that have folders."""
    return sorted(path.name for path in dirs.audiences.glob("[0-9A-Z]*"))


def make_folders(paths: Paths, name: str, chat_id: str) -> None:
    if paths.mode == "system":
        opener.make_folders(name, chat_id)
        return
    for folder in paths.agent(name, chat_id).writable:
        folder.mkdir(0o700, parents=True, exist_ok=True)


def audience_of(config: Config, written: str) -> Audience:
    """A running launcher knows which channel a thread belongs to. Otherwise the chat must have folders."""
    try:
        chat_id = parse_id(written)
    except ValueError as error:
        raise CounselError(f"--chat: {error}.") from None
    known, audience = with_a_shell(config.dirs), Audience(chat_id)
    with suppress(NotRunning):
        current = Audience.from_key(ask(config.name, "audience", chat_id=chat_id))
        audience = current if current.is_private else audience
    if audience.chat_id not in known:
        choices = f"These have one: {', '.join(known)}." if known else "No chat has one yet."
        raise CounselError(f"The chat {chat_id} has no private shell. {choices}")
    return audience
