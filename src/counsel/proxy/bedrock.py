"""How Amazon Bedrock differs from Anthropic's API: the model is in the path, and a stream comes in frames."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

STREAM_TYPE = "application/vnd.amazon.eventstream"
_MODEL = r"/model/(?P<model>\w[\w.:%\[\]-]*)"
BILLED = re.compile(rf"POST {_MODEL}/invoke(?P<stream>-with-response-stream)?")
FREE = re.compile(rf"POST {_MODEL}/count-tokens|GET /inference-profiles(/\w[\w.:%-]*)?")
_PRELUDE, _CHECKSUM = struct.Struct(">III"), 4


def url_for(base: str, path: str) -> str:
    """Profiles are listed by another of Amazon's hosts."""
    return base.replace("://bedrock-runtime.", "://bedrock.", 1) if path.startswith("/inference-") else base


def take_events(unread: bytearray) -> Iterator[bytes]:
    """Removes the whole frames from the front, and gives the API's event that each holds."""
    while len(unread) >= _PRELUDE.size:
        length, headers, _ = _PRELUDE.unpack_from(unread)
        if len(unread) < length:
            return
        payload = bytes(unread[_PRELUDE.size + headers : length - _CHECKSUM])
        del unread[: max(length, _PRELUDE.size)]
        with suppress(ValueError, LookupError, TypeError):  # such as a frame with an error
            yield base64.b64decode(json.loads(payload)["bytes"])
