"""Async connections for the path that tasks take. Everything else uses the ORM."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any, Literal, get_args

import django.db
import msgspec
import psycopg
from django.conf import settings
from psycopg_pool import AsyncConnectionPool

from dispatch.store.pipeline import Connection, Rows

UNAVAILABLE = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.ReadOnlySqlTransaction,
    django.db.OperationalError,
    django.db.InterfaceError,
)
SILENCE_SECONDS = 12

# Every statement here has one right plan, which a planner that saw an empty table would not find.
# The idle timeout frees the claim lock from a process that has stalled while holding it.
_SESSION = """
    set enable_seqscan = off; set enable_hashjoin = off; set enable_mergejoin = off; set enable_bitmapscan = off;
    set enable_sort = off; set enable_incremental_sort = off; set jit = off;
    set plan_cache_mode = force_generic_plan; set timezone = 'UTC';
    set statement_timeout = '10s'; set idle_in_transaction_session_timeout = '3s'
"""
_LOCK = "select count(pg_advisory_xact_lock(lock)) from unnest(%(locks)s::bigint[]) lock"
_encode = msgspec.json.Encoder().encode
# Each step of a task's path runs one batch at a time, on a backend that it keeps, whose caches stay warm.
Step = Literal["intake", "claims", "transitions"]
_kept: dict[Step | None, Connection] = {}
_pool: AsyncConnectionPool[Connection]


async def open_pool() -> None:
    global _pool
    _pool = AsyncConnectionPool(
        settings.DATABASE_URL,
        connection_class=Connection,
        kwargs={"autocommit": True, "connect_timeout": 3, "client_encoding": "utf8"},
        configure=_configure,
        min_size=1,
        max_size=5 + len(get_args(Step)),
        timeout=3,
        reconnect_timeout=2,
        open=False,
    )
    await _pool.open()


async def close_pool() -> None:
    await _return_kept()
    await _pool.close(timeout=1)


async def _return_kept() -> None:
    while _kept:
        await _pool.putconn(_kept.popitem()[1])


async def _configure(conn: Connection) -> None:
    await conn.execute(_SESSION)
    conn.start_pipeline()


@contextlib.asynccontextmanager
async def connection(step: Step | None = None) -> AsyncIterator[Connection]:
    conn = _kept.pop(step, None) or await _pool.getconn()
    while conn.has_failed:  # the server ended it while it was idle
        await conn.close()
        await _pool.putconn(conn)
        conn = await _pool.getconn()
    watchdog = asyncio.get_running_loop().call_later(SILENCE_SECONDS, conn.give_up)
    try:
        yield conn
    except BaseException as error:
        await conn.close()
        if isinstance(error, UNAVAILABLE):  # the others are probably dead too, and each would fail a request to show it
            await _return_kept()
            await _pool.drain()
            django.db.connection.pool.drain()  # type: ignore[attr-defined]  # it would pause for seconds after each
        raise
    finally:
        watchdog.cancel()
        if step is None or conn.closed or _kept.setdefault(step, conn) is not conn:
            await _pool.putconn(conn)


@contextlib.asynccontextmanager
async def transaction(*locks: int, step: Step | None = None) -> AsyncIterator[Connection]:
    """A transaction that holds these advisory locks. They are taken in order, so two holders cannot deadlock.

    It opens in the round trip of the first `fetch`, and commits in that of whatever is still queued at its end.
    """
    async with connection(step) as conn:
        conn.queue("begin")
        conn.queue(_LOCK, {"locks": as_array(sorted(set(locks)))})
        yield conn
        conn.queue("commit")
        await conn.send()


async def fetch(sql: str, params: Mapping[str, Any] | None = None, conn: Connection | None = None) -> Rows:
    """Runs one statement, on its own if no connection is given."""
    if conn is None:
        async with connection() as conn:
            return await fetch(sql, params, conn)
    rows = conn.queue(sql, params)
    await conn.send()
    return rows


def as_json(value: Any) -> bytes:
    """Many rows as one parameter, which costs far less than an array for each column."""
    return _encode(value)


def as_array(numbers: Iterable[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"
