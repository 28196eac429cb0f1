"""Every batch has a fixed cost. A dense stream of small ones fills the cores, and any other work then makes a queue."""

import asyncio
import math
import time

_DENSE_PER_SECOND = 1200
_MEMORY_SECONDS = 0.1


class Pace:
    """Starts batches at least `gap_seconds` apart while the stream is dense. A thinner one never waits."""

    def __init__(self, gap_seconds: float) -> None:
        self._gap = gap_seconds
        self._started_at = self._recent = 0.0

    async def next_turn(self) -> None:
        early = self._started_at + self._gap - time.monotonic()
        if early > 0 and self._recent > _DENSE_PER_SECOND * _MEMORY_SECONDS:
            await asyncio.sleep(early)
        now = time.monotonic()
        self._recent *= math.exp((self._started_at - now) / _MEMORY_SECONDS)
        self._started_at = now

    def count(self, items: int) -> None:
        self._recent += items
