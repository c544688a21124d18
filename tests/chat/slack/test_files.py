"""Where a download may take the bot's token. No request leaves the process."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from counsel.chat.slack.files import Files
from counsel.core.errors import Refused

FILE, ON_GRID = "https://files.slack.com/a.png", "https://files-origin.slack.com/a.png"


def files_with(redirects):
    async def content():
        yield b"bytes"

    @asynccontextmanager
    async def get(url, **_options):
        status, headers = (302, {"Location": redirects[url]}) if url in redirects else (200, {})
        yield SimpleNamespace(status=status, headers=headers, content=SimpleNamespace(iter_any=content))

    api = SimpleNamespace(url="https://slack.com/api/", token="xoxb-1", session=SimpleNamespace(get=get))
    return Files(api, None)


async def test_the_redirect_of_enterprise_grid_is_followed():
    assert await files_with({FILE: ON_GRID}).download(FILE, 100) == b"bytes"


@pytest.mark.parametrize(
    "redirects",
    [
        {FILE: "https://acme.slack.com/?redir=a"},
        {FILE: "https://a.example/"},
        {FILE: ON_GRID, ON_GRID: ON_GRID},
    ],
)
async def test_no_other_redirect_is(redirects):
    with pytest.raises(Refused):
        await files_with(redirects).download(FILE, 100)
