"""Places spans of time on one axis, for the timeline and the waterfall."""

from datetime import datetime, timedelta
from typing import NamedTuple

from dispatch.console.words import tone

_THINNEST = 0.4  # percent


class Bar(NamedTuple):
    x: str
    width: str
    look: str  # CSS classes


class Axis:
    def __init__(self, start: datetime, end: datetime) -> None:
        self.start, self.length = start, max(end - start, timedelta(milliseconds=1))

    def bar(self, start: datetime, end: datetime, kind: str, outcome: str | None = None) -> Bar:
        width = max(100 * ((end - start) / self.length), _THINNEST)
        x = min(100 * ((start - self.start) / self.length), 100 - width)
        return Bar(f"{x:.2f}%", f"{width:.2f}%", f"{kind} {tone(outcome or '')}")
