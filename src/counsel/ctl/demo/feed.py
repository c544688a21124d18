"""Shows what the agents post in any chat, in order, and keeps track of the buttons."""

from rich.text import Text

from counsel.core.types import NOTICE_MARK
from counsel.ctl.demo.clients import client_of
from counsel.ctl.demo.markup import render
from counsel.ctl.demo.screen import Screen
from counsel.testing import Posted, Team


class Feed:
    def __init__(self, team: Team, screen: Screen, chat_id: str) -> None:
        self._chat, self._client = team.chat, client_of(team)
        self._screen = screen
        self._seen: dict[str, Posted] = {}
        self._clicked: str | None = None
        self.place = chat_id  # of the last thing on the screen
        self.thread = ""  # the last chat on the screen that is no channel of an agent
        self._bots = {agent.id for agent in team.agents.values()}
        self._channels = {agent.channel for agent in team.agents.values()}

    def news(self) -> list[Posted]:
        return [post for post in self._chat.messages() if _look(post) != _look(self._seen.get(post.id))]

    def show_news(self) -> None:
        for post in self.news():
            before, self._seen[post.id] = self._seen.get(post.id), post
            for emoji in (emoji for emoji in post.reactions if not before or emoji not in before.reactions):
                self._screen.message("", Text(f"reacted with {emoji}", "dim"))
            if post.author_id not in self._bots or (before and before.text == post.text):
                continue
            markup, shown = self._client.markup(post), self._client.markup(before) if before else ""
            if shown and markup.startswith(shown):
                self._show(post, markup.removeprefix(shown), author="")
            # A progress message is edited again and again, and would flood a terminal.
            elif not (before and before.text and before.is_notice) or post.id == self._clicked:
                self._show(post, markup.removeprefix(NOTICE_MARK), post.author)

    def with_buttons(self) -> list[Posted]:
        """Newest first."""
        return [post for post in reversed(self._chat.messages()) if post.buttons and post.id in self._seen]

    def expect_edit(self, post: Posted) -> None:
        self._clicked = post.id

    def _show(self, post: Posted, markup: str, author: str) -> None:
        if not (markup.strip() or post.files):
            return
        if post.chat_id not in self._channels:
            self.thread = post.chat_id
        if post.chat_id != self.place:
            self.place = post.chat_id
            self._screen.place(self._client.title(post.chat_id))
        files = (f"-# attached: {name} ({len(data)} bytes)" for name, data in post.files.items())
        self._screen.message(author, render("\n".join([markup.strip("\n"), *files]), self._client.name))
        if post.buttons:
            styles = self._client.button_styles(post)
            self._screen.buttons([(label, styles[custom_id]) for label, custom_id in post.buttons.items()])


def _look(post: Posted | None) -> object:
    return post and (post.text, post.reactions, list(post.files))
