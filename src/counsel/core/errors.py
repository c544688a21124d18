"""An error is a problem and a next step. Raise anywhere; print and exit only at the edge."""

from collections.abc import Iterator

EX_CONFIG = 78


class CounselError(Exception):
    """Something that a person or the model can act on. Its text is shown as it is."""

    exit_code = 1


class ConfigError(CounselError):
    """The operator must change something, so systemd does not restart on it."""

    exit_code = EX_CONFIG

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Refused(CounselError):
    """The chat platform said no, and would say it again. `status` and `code` are as Discord gives them."""

    def __init__(self, status: int, code: int, text: str) -> None:
        super().__init__(f"Discord refused: {text} (HTTP {status}, code {code})")
        self.status = status
        self.code = code

    @property
    def is_gone(self) -> bool:
        """What was asked for has been deleted, or never existed."""
        return self.status == 404

    @property
    def is_automod(self) -> bool:
        """The server's AutoMod blocked the words, and other words may pass."""
        return self.code in (200000, 200001)


class Unavailable(CounselError):
    """The chat platform did not answer. The request may or may not have been carried out."""


def leaves(error: BaseException) -> Iterator[BaseException]:
    """The errors inside the groups that nested task groups raise."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from leaves(inner)
    else:
        yield error
