"""What `status` can say of an agent that is down."""

from contextlib import suppress

from counsel.config.load import team_date
from counsel.config.paths import Paths
from counsel.core import costs
from counsel.core.errors import ConfigError
from counsel.core.types import Json
from counsel.ctl.doctor import unit
from counsel.runtime.board import Board


def what_is_known(paths: Paths, name: str) -> Json:
    """Its unit knows why, and its last card what it has spent."""
    known: Json = {}
    if faults := [found for found in unit.examine(paths, name) if found.status == "fault"]:
        known["problems"] = [f"{fault.detail}. {fault.fix}" for fault in faults]
    if rows := Board(paths).card(name).get("spend"):
        with suppress(ConfigError):
            today = team_date(paths)
            day, month = costs.total(rows, f"{today:%Y-%m-%d}"), costs.total(rows, f"{today:%Y-%m}")
            known["spend"] = {"today_usd": day, "month_usd": month}
    return known
