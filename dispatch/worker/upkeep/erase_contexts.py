"""Erases a task's context `context_ttl_seconds` after it succeeded. A failed task keeps it, for a replay."""

from datetime import timedelta

from django.db import connection

from dispatch.models import Routing
from dispatch.store import clock

EVERY_SECONDS = 2
ONLY_IF = "select from dispatch_taskstate where has_context and status = 'succeeded'"
BATCH = 1000

_ERASE = """
    with due as (
        update dispatch_taskstate set has_context = false, revision = revision + 1 where seq = any(array(
            select seq from dispatch_taskstate where has_context and status = 'succeeded' and finished_at <= %s
            order by finished_at limit %s for update skip locked
        )) returning seq
    )
    update dispatch_task set context = null where seq = any(array(select seq from due))
"""


def run() -> bool:
    cutoff = clock.now() - timedelta(seconds=Routing.current().settings.context_ttl_seconds)
    with connection.cursor() as cursor:
        cursor.execute(_ERASE, [cutoff, BATCH])
        return bool(cursor.rowcount == BATCH)
