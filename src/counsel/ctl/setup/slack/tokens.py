"""From pasted text to the two working tokens of an agent's app."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from counsel.chat.slack import manifest
from counsel.config.credentials import SLACK_APP_TOKEN, SLACK_BOT_TOKEN
from counsel.config.paths import Paths
from counsel.core.errors import ConfigError
from counsel.ctl.output import say
from counsel.ctl.setup import secrets
from counsel.ctl.setup.asking import Asker, wait_for
from counsel.ctl.setup.drafts import ids_of_others
from counsel.ctl.setup.slack.bot import WHERE_APP_TOKEN, WHERE_BOT_TOKEN, SlackBot

_FORMS = {SLACK_BOT_TOKEN: r"\bxoxb-[\w-]+", SLACK_APP_TOKEN: r"\bxapp-[\w-]+"}
_LABELS = {SLACK_BOT_TOKEN: "Bot token", SLACK_APP_TOKEN: "App-level token"}
_WHERE = {SLACK_BOT_TOKEN: WHERE_BOT_TOKEN, SLACK_APP_TOKEN: WHERE_APP_TOKEN}


def steps(name: str) -> str:
    return (
        f"\n{name} needs a Slack app of its own:\n"
        f"  1. Open this link, pick your workspace, and choose Create:\n{manifest.creation_link(name)}\n"
        f"  2. Choose Install to Workspace. {WHERE_BOT_TOKEN}\n"
        f"  3. {WHERE_APP_TOKEN}\n"
    )


def tokens_in(text: str) -> dict[str, str]:
    """Each kind of token is known by its prefix, so their order and any labels around them do not matter."""
    found = {secret: set(re.findall(form, text)) for secret, form in _FORMS.items()}
    if any(len(tokens) > 1 for tokens in found.values()):
        raise ConfigError("That holds the tokens of several apps. Give only this agent's two.")
    return {secret: tokens.pop() for secret, tokens in found.items() if tokens}


@dataclass
class Tokens:
    bot: SlackBot
    paths: Paths
    agent: str
    asker: Asker
    checked: dict[str, str] = field(default_factory=dict)  # by the name of the secret

    def take_stored(self) -> bool:
        """Return whether both tokens are stored, and work."""
        stored = {secret: self._stored(secret) for secret in _FORMS}
        try:
            for secret, token in stored.items() if all(stored.values()) else ():
                self._check(secret, token)
        except ConfigError as error:
            say(f"A token that is stored for {self.agent} does not work. {error}")
        return len(self.checked) == len(_FORMS)

    def take_new(self, file: str | None) -> None:
        """From the file, stdin or two prompts. For a token that is not given, the stored one stays."""
        if self.asker.is_interactive and file in (None, "-"):
            for secret, label in _LABELS.items():
                keeping = ", or Enter to keep the stored one" if self._stored(secret) else ""
                self.asker.hidden(label + keeping, self._reader(secret))
            return
        try:
            given = secrets.take(self.asker, file, "The bot token and the app-level token", tokens_in)
            if not given:
                raise ConfigError("That holds no token of a Slack app. They begin with xoxb- and xapp-.")
        except ConfigError as error:
            if self._stored(SLACK_BOT_TOKEN):
                raise
            raise ConfigError(f"{error}\n{steps(self.agent)}Then give both tokens, in one file.") from None
        for secret in _FORMS:
            self._check(secret, given.get(secret) or self._stored(secret))

    def require_scopes(self, wait: float) -> None:
        if not (missing := self.bot.missing_scopes()):
            return
        advice = (
            f"The app {self.bot.name} lacks the scopes {', '.join(missing)}. Add them under Bot Token "
            f"Scopes, and reinstall the app, at {self.bot.page('oauth')}"
        )
        if not self.asker.is_interactive:
            raise ConfigError(advice)
        say(f"\n{advice}")
        wait_for("the scopes", lambda: not self.bot.missing_scopes(), wait)

    def _reader(self, secret: str) -> Callable[[str], None]:
        def read(text: str) -> None:
            self._check(secret, tokens_in(text).get(secret) if text.strip() else self._stored(secret))

        return read

    def _stored(self, secret: str) -> str | None:
        return secrets.stored(self.paths, self.agent, secret)

    def _check(self, secret: str, token: str | None) -> None:
        """What is plainly something else is not sent to Slack."""
        if not token:
            raise ConfigError(f"That has no {_LABELS[secret].lower()}. {_WHERE[secret]}")
        if secret == SLACK_APP_TOKEN:
            self.bot.check_app_token(token)
        else:
            self.bot.log_in(token)
            if other := ids_of_others(self.paths, self.agent, "bot_id").get(self.bot.id):
                raise ConfigError(
                    f"That token is of the app {self.bot.name}, which {other} uses. "
                    f"Create a new app for {self.agent}."
                )
        self.checked[secret] = token
