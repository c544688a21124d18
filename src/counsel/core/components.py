"""Discord buttons, as the JSON that its API takes."""

from typing import Literal

from counsel.core.splitting import fit
from counsel.core.types import Json

_STYLES = {"primary": 1, "secondary": 2, "success": 3, "danger": 4}
_PER_ROW = 5


def button(
    label: str, custom_id: str, style: Literal["primary", "secondary", "success", "danger"] = "secondary"
) -> Json:
    """`custom_id` is `PREFIX:ARGUMENT`, where PREFIX names the handler; 100 characters at most."""
    return {"type": 2, "label": fit(label, 80), "custom_id": custom_id, "style": _STYLES[style]}


def rows(*buttons: Json) -> tuple[Json, ...]:
    return tuple(
        {"type": 1, "components": list(buttons[start : start + _PER_ROW])}
        for start in range(0, len(buttons), _PER_ROW)
    )
