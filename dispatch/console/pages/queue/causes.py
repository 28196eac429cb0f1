"""The operator queue, grouped by capability and reason."""

from datetime import datetime
from typing import NamedTuple

from dispatch.console.pages.tasks.rows import ERROR_CHARACTERS, gist
from dispatch.store.parked import CAUSES, IN_ORDER
from dispatch.store.planning import in_index_order

SHOWN = 8
_CAP, _CAP_IF_NOT_SHOWN = 10_000, 50
_CAUSES = f"""
    with recursive {CAUSES}
    select capability, reason, since, left(error, {ERROR_CHARACTERS}) from causes order by since, capability, reason
"""
# `task_search.Range` explains the `any`.
_SIZES = f"""
    select (
        select count(*) from (
            select from dispatch_taskstate
            where status = 'manual' and capability = any(array[cause.capability]) and reason = cause.reason
            {IN_ORDER} limit cause.cap + 1
        ) tasks
    ) from unnest(%s::text[], %s::text[], %s::int[]) with ordinality cause(capability, reason, cap) order by ordinality
"""


class Cause(NamedTuple):
    capability: str
    reason: str
    since: datetime  # of its oldest task, as is the error
    error: str
    size: int
    capped: bool


def all_causes(capability: str | None = None, shown_reason: str | None = None) -> list[Cause]:
    """The one that has waited longest first. Of many, only the first `SHOWN` with that reason are counted far."""
    with in_index_order() as cursor:
        cursor.execute(_CAUSES)
        rows = [row for row in cursor if capability in (None, row[0])]
        shown = [row for row in rows if shown_reason in (None, row[1])][:SHOWN]
        caps = [_CAP if len(rows) <= SHOWN or row in shown else _CAP_IF_NOT_SHOWN for row in rows]
        cursor.execute(_SIZES, [[row[0] for row in rows], [row[1] for row in rows], caps])
        return [
            Cause(name, reason, since, gist(error), min(count, cap), count > cap)
            for (name, reason, since, error), (count,), cap in zip(rows, cursor, caps, strict=True)
        ]
