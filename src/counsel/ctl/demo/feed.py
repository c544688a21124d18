"""Shows what the agents post in any chat, in order, and keeps track of the buttons."""

from rich.text import Text

from counsel.core.types import NOTICE_MARK
from counsel.ctl.demo.markup import render
from counsel.ctl.demo.screen import Screen
from counsel.testing import LocalDiscord, Posted
from counsel.testing.discord.records import components_in


class Feed:
    def __init__(self, discord: LocalDiscord, screen: Screen, chat_id: str) -> None:
        self._discord = discord
        self._screen = screen
        self._seen: dict[str, Posted] = {}
        self._clicked: str | None = None
        self.place = chat_id  # of the last thing on the screen

    def news(self) -> list[Posted]:
        return [post for post in self._discord.messages() if _look(post) != _look(self._seen.get(post.id))]

    def show_news(self) -> None:
        for post in self.news():
            before, self._seen[post.id] = self._seen.get(post.id), post
            for emoji in (emoji for emoji in post.reactions if not before or emoji not in before.reactions):
                self._screen.message("", Text(f"reacted with {emoji}", "dim"))
            if post.author_id == self._discord.owner or (before and before.text == post.text):
                continue
            if before and before.text and post.text.startswith(before.text):
                self._show(post, post.text.removeprefix(before.text), author="")
            # A progress message is edited again and again, and would flood a terminal.
            elif not (before and before.text and before.is_notice) or post.id == self._clicked:
                self._show(post, post.text.removeprefix(NOTICE_MARK), post.author)

    def with_buttons(self) -> list[Posted]:
        """Newest first."""
        return [post for post in reversed(self._discord.messages()) if post.buttons and post.id in self._seen]

    def expect_edit(self, post: Posted) -> None:
        self._clicked = post.id

    def name(self, id_: str) -> str:
        with self._discord.backend() as backend:
            thing = backend.users.get(int(id_)) or backend.channels.get(int(id_))
            return str(thing.name or "DM") if thing else "unknown"

    def _show(self, post: Posted, markup: str, author: str) -> None:
        if not (markup.strip() or post.files):
            return
        if post.chat_id != self.place:
            self.place = post.chat_id
            self._screen.place(self._title(post.chat_id))
        files = (f"-# attached: {name} ({len(data)} bytes)" for name, data in post.files.items())
        self._screen.message(author, render("\n".join([markup.strip("\n"), *files]), self.name))
        styles = {
            item.get("custom_id"): item.get("style", 0) for item in components_in(post.raw["components"])
        }
        if post.buttons:
            self._screen.buttons([(label, styles[custom_id]) for label, custom_id in post.buttons.items()])

    def _title(self, chat_id: str) -> str:
        with self._discord.backend() as backend:
            is_thread = backend.channels[int(chat_id)].parent_id
        return f"thread “{self.name(chat_id)}”" if is_thread else f"#{self.name(chat_id)}"


def _look(post: Posted | None) -> object:
    return post and (post.text, post.reactions, list(post.files))
