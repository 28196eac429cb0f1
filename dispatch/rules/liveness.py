from datetime import datetime
from typing import Literal

from dispatch.rules.policy import Settings

Health = Literal["healthy", "suspect", "dead"]
PROBE_FAILURES = 2


def health(heard_at: datetime, interval: float, settings: Settings, now: datetime) -> tuple[Health, float]:
    """The health, and for how many seconds it lasts without another heartbeat."""
    silence = (now - heard_at).total_seconds()
    if (left := settings.suspect_after_missed * interval - silence) > 0:
        return "healthy", left
    if (left := settings.dead_after_missed * interval - silence) > 0:
        return "suspect", left
    return "dead", float("inf")
