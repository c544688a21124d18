"""Tries the real path end to end, through the running launcher. It posts, and it pays for one turn."""

import hashlib
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.types import Upload
from counsel.ctl.agents import ask, follow
from counsel.ctl.findings import Finding
from counsel.ctl.setup.asking import Asker

FILE = Upload("counsel-check.txt", b"This file is deleted in a moment.\n")


def tried(check: str, step: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", step())
    except CounselError as error:
        return Finding(check, "fault", str(error), "If plain `doctor` finds no cause, report this as a bug.")


class Trial(ABC):
    """A subclass has a platform's steps. Each returns what it has shown, or raises CounselError."""

    def __init__(self, config: Config, asker: Asker) -> None:
        self._name, self._home = config.name, config.agent.home_channel
        self._asker = asker
        self._code = secrets.token_hex(4)

    def run(self) -> Iterator[Finding]:
        try:
            yield (posted := tried("post", self.post))
            if posted.status == "ok":
                yield tried("reaction", self.react)
                yield tried("upload", self.upload)
                yield tried("thread", self.open_thread)
                yield from self.more_checks()
            yield tried("slash", self.slash_command)
            yield (answered := tried("model", self.turn_with_a_tool))
            if answered.status == "ok":
                yield self.cache()
        finally:
            tidied = tried("tidying", self.tidy)
        yield tidied

    @abstractmethod
    def post(self) -> str: ...

    @abstractmethod
    def react(self) -> str: ...

    @abstractmethod
    def upload(self) -> str: ...

    @abstractmethod
    def open_thread(self) -> str: ...

    @abstractmethod
    def slash_command(self) -> str: ...

    @abstractmethod
    def tidy(self) -> str: ...

    def more_checks(self) -> Iterable[Finding]:
        return ()

    def turn_with_a_tool(self) -> str:
        """No model can work out a digest by itself."""
        question = (
            "This is a test by `counselctl doctor --live`. Run this with Bash, and answer with only its "
            f"output: printf {self._code} | sha256sum"
        )
        answer = "".join(item.get("answer", "") for item in follow(self._name, "ask", text=question))
        if hashlib.sha256(self._code.encode()).hexdigest() not in answer:
            raise CounselError("the model answered, but not with the output of the command")
        return f"{ask(self._name, 'last_request')['model']} ran a command, and gave its output"

    def cache(self) -> Finding:
        """The request after the tool's result begins like the one before it."""
        if read := ask(self._name, "last_request")["tokens"].get("cache_read_input_tokens"):
            return Finding("cache", "ok", f"the last request read {read:,} tokens from the cache")
        fix = "Each request is billed in full. Look for DISABLE_PROMPT_CACHING in `env`, or for a gateway."
        return Finding("cache", "warning", "the last request read nothing from the cache", fix)

    def _reply(self, chat_id: str) -> None:
        self._call("reply", chat_id=chat_id, text=f"A test by `counselctl doctor --live` ({self._code}).")

    def _call(self, tool: str, **arguments: str) -> None:
        if (result := ask(self._name, "call", tool=tool, arguments=arguments))["is_error"]:
            raise CounselError(result["text"])
