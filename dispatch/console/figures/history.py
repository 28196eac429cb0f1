"""The whole system's traffic over time, for the charts."""

import math
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.utils.translation import gettext_lazy as _

from dispatch.console.figures.traffic import METRICS, Traffic, window_start
from dispatch.console.sharing import shared
from dispatch.store import clock

_POINTS = 96
_FLUSH_SECONDS = 1  # counts reach the table this late
_SUMS = """
    select floor(date_part('epoch', at) / %(step)s)::bigint * %(step)s, metric, detail, sum(value) from dispatch_tally
    where span = %(span)s and metric = any(%(metrics)s) and at >= %(start)s group by 1, 2, 3
"""


class Period(NamedTuple):
    title: Any
    length: timedelta
    span: int
    shared_seconds: float  # a point of a long period hardly moves in a second


PERIODS = {
    "15m": Period(_("15 minutes"), timedelta(minutes=15), 10, 0),
    "1h": Period(_("1 hour"), timedelta(hours=1), 10, 0),
    "24h": Period(_("24 hours"), timedelta(days=1), 300, 10),
    "7d": Period(_("7 days"), timedelta(days=7), 300, 30),
}


class History(NamedTuple):
    whole: Traffic
    points: dict[int, Traffic]  # by Unix time


def history(period: Period) -> History:
    return shared(("history", period.length), lambda: _read(period), period.shared_seconds)


def _read(period: Period) -> History:
    now, start = clock.now().timestamp(), window_start(period.length, period.span, period.span)
    step = period.span * max(math.ceil((now - start.timestamp()) / period.span / _POINTS), 1)
    begin = int(start.timestamp())
    whole = Traffic(now - begin)
    points = {
        at: Traffic(min(at + step, now - _FLUSH_SECONDS / 2) - max(at, begin))
        for at in range(begin - begin % step, int(now), step)
    }
    with connection.cursor() as cursor:
        cursor.execute(_SUMS, {"step": step, "span": period.span, "metrics": [*METRICS, "latency"], "start": start})
        for at, metric, detail, value in cursor:
            whole.counts[metric][detail] += value
            if at in points:
                points[at].counts[metric][detail] = value
    # A point that has only just begun would make the line's end leap about.
    return History(whole, {at: point for at, point in points.items() if point.seconds >= period.span / 2})
