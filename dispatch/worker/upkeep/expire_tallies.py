"""Removes the counters that no chart reaches back to. All-time totals stay."""

from datetime import timedelta

from django.db import connection

from dispatch.store import clock

EVERY_SECONDS = 600
BATCH = 5000
KEPT = {10: timedelta(days=1), 60: timedelta(hours=25), 300: timedelta(days=90)}  # by span

# Naming the metrics lets the primary key (span, metric, at) find the old rows.
_REMOVE = """
    delete from dispatch_tally where ctid = any(array(
        select ctid from dispatch_tally
        where span = %(span)s and at < %(cutoff)s
          and metric = any(array(select distinct metric from dispatch_tally where span = 0))
        limit %(batch)s
    ))
"""


def run() -> bool:
    more = False
    with connection.cursor() as cursor:
        for span, age in KEPT.items():
            cursor.execute(_REMOVE, {"span": span, "cutoff": clock.now() - age, "batch": BATCH})
            more |= cursor.rowcount == BATCH
    return more
