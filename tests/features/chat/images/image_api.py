"""An image API on loopback. It refuses what OpenAI's would refuse for a GPT image model.

The names, types and limits are those of `image_generate_params.py` and `image_edit_params.py` in
openai-python 3.76, which are generated from OpenAI's published OpenAPI spec.
"""

import asyncio
import base64
import io
import threading
from collections import deque
from typing import Literal

from aiohttp import web
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from counsel.testing.serving import LoopbackServer

KEY = "key-for-the-local-image-api"


def picture(shade=0, kind="PNG"):
    Image.new("RGB", (16, 16), (shade, 0, 0)).save(output := io.BytesIO(), kind)
    return output.getvalue()


class Generation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    prompt: str = Field(min_length=1, max_length=32000)
    n: int = Field(1, ge=1, le=10)
    size: Literal["auto", "1024x1024", "1536x1024", "1024x1536"] = "auto"
    quality: Literal["auto", "low", "medium", "high", "xhigh", "max"] = "auto"


class Edit(Generation):
    image: bytes
    image_type: Literal["image/png", "image/jpeg", "image/webp"]


def error(status, message, code=None):
    body = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return web.json_response({"error": body}, status=status)


class ImageApi:
    def __init__(self):
        self.requests, self.made = [], []
        self.answers = deque()  # given out in order, in place of images
        self.gives_addresses = False  # as DALL·E and some compatible servers do
        self.is_open = threading.Event()
        self.is_open.set()
        app = web.Application()
        app.router.add_post("/v1/images/{kind:generations|edits}", self._make)
        app.router.add_get("/files/{index}", self._file)
        self._server = LoopbackServer(app)
        self.url = f"http://127.0.0.1:{self._server.port}/v1"

    def close(self):
        self._server.close()

    async def _make(self, http):
        if http.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401, "Incorrect API key provided", "invalid_api_key")
        try:
            if http.match_info["kind"] == "edits":
                form = dict(await http.post())
                file = form.pop("image")
                request = Edit(**form, image=file.file.read(), image_type=file.content_type)
            else:
                request = Generation.model_validate(await http.json(), strict=True)
        except ValidationError as invalid:
            return error(400, f"Invalid value for {invalid.errors()[0]['loc'][0]}")
        self.requests.append(request)
        while not self.is_open.is_set():
            await asyncio.sleep(0.01)
        if self.answers:
            return self.answers.popleft()
        return web.json_response({"created": 0, "data": [self._new_image() for _ in range(request.n)]})

    def _new_image(self):
        self.made.append(picture(len(self.made)))
        if self.gives_addresses:
            return {"url": f"{self.url.removesuffix('/v1')}/files/{len(self.made) - 1}"}
        return {"b64_json": base64.b64encode(self.made[-1]).decode()}

    async def _file(self, http):
        if "Authorization" in http.headers:
            return web.Response(status=400)
        return web.Response(body=self.made[int(http.match_info["index"])], content_type="image/png")
