"""The database's time, so that hosts with different clocks agree on due times and health."""

import time
from datetime import UTC, datetime

_offset = 0.0


def now() -> datetime:
    return datetime.fromtimestamp(time.time() + _offset, UTC)


def align(database_time: datetime, asked_at: float) -> None:
    """Moves the offset no further than this reading requires, so a slow answer does not shift it."""
    global _offset
    reading = database_time.timestamp()
    _offset = min(max(_offset, reading - time.time()), reading - asked_at)
