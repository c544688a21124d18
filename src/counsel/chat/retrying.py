from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from counsel.core.errors import Unavailable


def retrying() -> AsyncRetrying:
    """Try again for as long as the chat platform is unavailable."""
    return AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_exponential(0.25, max=15))
