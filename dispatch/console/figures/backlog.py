"""How much waits, and since when. Counting stops at a cap, which the page shows with a plus sign."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from dispatch.rules.lanes import read_lane
from dispatch.store.planning import in_index_order
from dispatch.store.queue import LANES

_ROWS_COUNTED = 10_000  # over all lanes together
_DUE = f"""
    with recursive {LANES}, cap as (select greatest({_ROWS_COUNTED} / greatest(count(*), 1), 10) as most from lanes)
    select route, head.count, head.count = cap.most, head.oldest from lanes, cap, lateral (
        select count(*), min(since) as oldest from (
            select since from dispatch_ready where due_at is null and lane = any(array[lanes.lane])
            order by lane, seq limit cap.most
        ) first
    ) head
"""


@dataclass
class Depth:
    count: int = 0
    capped: bool = False
    oldest: datetime | None = None

    def add(self, count: int, capped: bool, oldest: datetime) -> None:
        self.count, self.capped = self.count + count, self.capped or capped
        self.oldest = min(self.oldest or oldest, oldest)

    def __str__(self) -> str:
        return f"{self.count:,}{'+' if self.capped else ''}"


def due() -> dict[str, Depth]:
    """Tasks that wait for an agent, by capability."""
    depths: dict[str, Depth] = defaultdict(Depth)
    with in_index_order() as cursor:
        cursor.execute(_DUE)
        for route, count, capped, oldest in cursor:
            depths[read_lane(route).capability].add(count, capped, oldest)
    return depths
