"""Turns a time into a `seq`. An index on the time would slow every task; `seq` rises with it, and can be bisected."""

from datetime import datetime, timedelta

from django.db import connection

# A task gets its time before its `seq`, so tasks this close in time may stand in either order.
_DISORDER = timedelta(seconds=15)
_BISECT = """
    with recursive halves(low, high) as (
        select coalesce(min(seq), 0), coalesce(max(seq), 0) + 1 from dispatch_task
        union all
        select case when later then low else middle + 1 end, case when later then middle else high end
        from halves, lateral (select (low + high) / 2 as middle) half, lateral (
            select created_at >= %(outside)s as later from dispatch_task where seq >= middle order by seq limit 1
        ) probe
        where low < high
    ), edge as (select max(low) as seq from halves)
"""
_FIRST = f"""{_BISECT}
    select seq from dispatch_task where seq >= (select seq from edge) and created_at >= %(moment)s order by seq limit 1
"""
_LAST = f"""{_BISECT}
    select seq from dispatch_task where seq <= (select seq from edge) and created_at < %(moment)s
    order by seq desc limit 1
"""


def first_since(moment: datetime) -> int:
    """No task that was created at or after `moment` has a lower `seq`."""
    return _seq(_FIRST, moment, moment - _DISORDER) or 2**63 - 1


def last_before(moment: datetime) -> int:
    """No task that was created before `moment` has a higher `seq`."""
    return _seq(_LAST, moment, moment + _DISORDER) or 0


def _seq(statement: str, moment: datetime, outside: datetime) -> int | None:
    with connection.cursor() as cursor:
        cursor.execute(statement, {"moment": moment, "outside": outside})
        return next((seq for (seq,) in cursor), None)
