"""Components as Discord takes them. A custom id is `reg:KEY:FLOW:POST`, so a click needs no memory."""

import re
from collections.abc import Sequence

from counsel.chat.discord import encoding
from counsel.core import components as neutral
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.entries import Button, Entry, Modal, Select

PREFIX = "reg"

_ROW, _BUTTON, _INPUT, _LABEL = 1, 2, 4, 18
_SELECTS = {None: 3, "user": 5, "role": 6, "channel": 8}
_MOST = 5  # rows, and buttons in one


def rows(components: Sequence[Entry], suffix: str = "") -> list[Json]:
    found: list[list[Json]] = []
    if len({component.key for component in components}) < len(components):
        raise CounselError("A message can have each component once.")
    for component in components:
        item = _item(component, f"{PREFIX}:{component.key}:{suffix}")
        if found and item["type"] == found[-1][0]["type"] == _BUTTON and len(found[-1]) < _MOST:
            found[-1].append(item)
        else:
            found.append([item])
    if len(found) > _MOST:
        raise CounselError("A message holds five rows, each of five buttons or one select. Use two messages.")
    return [{"type": _ROW, "components": row} for row in found]


def form(modal: Entry, suffix: str = "") -> Json:
    if not isinstance(modal, Modal):
        raise CounselError(f"{modal.key} is not a modal.")
    labels = []
    for field in modal.fields:
        item = {"type": _INPUT, "custom_id": field.key, "style": 2 if field.long else 1}
        item |= field.model_dump(include={"required", "placeholder", "max_length"}, exclude_none=True)
        labels.append({"type": _LABEL, "label": field.label, "component": item})
    return {"custom_id": f"{PREFIX}:{modal.key}:{suffix}", "title": modal.title, "components": labels}


def emoji(text: str) -> Json:
    if custom := re.fullmatch(r"<?(a?):(\w+):([0-9]+)>?", text):
        return {"name": custom[2], "id": custom[3], "animated": bool(custom[1])}
    return {"name": text}


def _item(component: Entry, custom_id: str) -> Json:
    if isinstance(component, Button):
        picture = {"emoji": emoji(component.emoji)} if component.emoji else {}
        return encoding.component(neutral.Button(component.label, custom_id, component.style)) | picture
    if not isinstance(component, Select):
        raise CounselError(f"{component.key} is a modal. Open it with modal_open, from a button.")
    shown = component.model_dump(mode="json", include={"placeholder", "options"}, exclude_defaults=True)
    counts = {"min_values": component.min, "max_values": component.max}
    return {"type": _SELECTS[component.of], "custom_id": custom_id, **shown, **counts}
