"""Numbers of the advisory locks, kept together so that none collide."""

import contextlib
import zlib
from collections.abc import Iterator

from django.db import connection

_BASE = int.from_bytes(b"reach") << 16
_STRIPES = 128  # bounds how many locks one batch takes

CLAIM = _BASE + 1
STANDINGS = _BASE + 2


def intake(name: str) -> int:
    """Guards a business key, a family's count or a principal's submit limit."""
    return _BASE + 1000 + zlib.crc32(name.encode()) % _STRIPES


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
