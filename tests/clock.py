"""Puts a team's clock at a chosen time of day."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo


def move_to(team, hour, days=1):
    """In the team's time zone, which is the machine's unless one is configured."""
    zone = team.keys.get("timezone")
    now = datetime.fromtimestamp(team.now, ZoneInfo(zone) if zone else None)
    team.advance((now + timedelta(days=days)).replace(hour=hour, minute=0).timestamp() - team.now)
