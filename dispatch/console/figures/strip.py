"""An agent's recent heartbeats, as SVG paths: a tick for each beat, and a bar for each silence."""

import itertools
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

WIDTH, INTERVALS = 150, 30


class Strip(NamedTuple):
    beats: str
    silences: str


def strip(beats: Iterable[datetime], interval: float, tolerated: int, now: datetime) -> Strip:
    """A silence is more than `tolerated` intervals without a beat."""
    step = WIDTH / INTERVALS
    places = sorted({round(WIDTH - step * max((now - beat).total_seconds(), 0) / interval) for beat in beats})
    gaps = [(left, right) for left, right in itertools.pairwise([*places, WIDTH]) if right - left > tolerated * step]
    return Strip(
        "".join(f"M{x} 2v12" for x in places if x >= 0),
        "".join(f"M{max(left + step, 0):g} 8H{right - 2}" for left, right in gaps if right > step),
    )
