"""The advisory locks, kept together so that no two numbers collide."""

import contextlib
import logging
import zlib
from collections.abc import Iterator

from django.db import connection

from dispatch.store import database

log = logging.getLogger(__name__)
_BASE = int.from_bytes(b"reach") << 16
_STRIPES = 128  # bounds how many locks one batch takes

CLAIM = _BASE + 1
STANDINGS = _BASE + 2
EVICT_EVERY_SECONDS = 2

# `objsubid` is 1 for a transaction's lock, and 2 for a job's, whose holder may have other things to do for a while.
_EVICT_STALLED = f"""
    select pg_terminate_backend(pid) from pg_stat_activity session
    where datname = current_database() and usename = current_user and wait_event_type = 'Client'
      and state_change < now() - interval '4 s' and exists(
        select from pg_locks
        where pid = session.pid and locktype = 'advisory' and granted and classid = {_BASE >> 32}
          and (objsubid = 1 or session.state_change < now() - interval '60 s')
    )
"""


def intake(name: str) -> int:
    """Guards a business key, a family's count or a principal's submit limit."""
    return _BASE + 1000 + zlib.crc32(name.encode()) % _STRIPES


async def evict_stalled() -> None:
    """Takes locks from frozen or vanished processes. No timeout ends a session that is blocked in sending rows."""
    if await database.fetch(_EVICT_STALLED):
        log.warning("Closed the database session of a process that had stalled while holding a lock")


@contextlib.contextmanager
def exclusively(name: str) -> Iterator[bool]:
    """For jobs, on the ORM's connection. Yields False, at once, if another process holds the name."""
    key = [_BASE >> 32, zlib.crc32(name.encode()) >> 1]
    with connection.cursor() as cursor:
        cursor.execute("select pg_try_advisory_lock(%s::int, %s::int)", key)
        (held,) = cursor.fetchone()
        try:
            yield held
        finally:
            if held:
                cursor.execute("select pg_advisory_unlock(%s::int, %s::int)", key)
