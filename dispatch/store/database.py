"""Async connections for the path that tasks take. Everything else uses the ORM."""

import asyncio
import contextlib
import os
import socket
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
# Each step of a task's path runs one batch at a time, on a backend of its own whose caches stay warm.
Purpose = Literal["anything", "intake", "claims", "transitions"]
_pools: dict[str, AsyncConnectionPool[Connection]] = {}


async def open_pools() -> None:
    for purpose in get_args(Purpose):
        _pools[purpose] = AsyncConnectionPool(
            settings.DATABASE_URL,
            connection_class=Connection,
            kwargs={"autocommit": True, "connect_timeout": 3, "client_encoding": "utf8"},
            configure=_configure,
            min_size=1 if purpose == "anything" else 0,
            max_size=5 if purpose == "anything" else 1,
            timeout=3,
            reconnect_timeout=2,
            open=False,
        )
        await _pools[purpose].open()


async def close_pools() -> None:
    await asyncio.gather(*(pool.close(timeout=1) for pool in _pools.values()))


async def _configure(conn: Connection) -> None:
    await conn.execute(_SESSION)
    conn.start_pipeline()


@contextlib.asynccontextmanager
async def connection(purpose: Purpose = "anything") -> AsyncIterator[Connection]:
    conn = await _pools[purpose].getconn()
    watchdog = asyncio.get_running_loop().call_later(SILENCE_SECONDS, _cut, conn)
    lost = False
    try:
        yield conn
    except BaseException as error:
        lost = isinstance(error, UNAVAILABLE)
        await conn.close()
        raise
    finally:
        watchdog.cancel()
        await _pools[purpose].putconn(conn)
        if lost:  # the others are probably dead too, and each would fail a request to show it
            for pool in _pools.values():
                await pool.drain()
            django.db.connection.pool.drain()  # type: ignore[attr-defined]  # it would pause for seconds after each


@contextlib.asynccontextmanager
async def transaction(*locks: int, purpose: Purpose = "anything") -> AsyncIterator[Connection]:
    """A transaction that holds these advisory locks. They are taken in order, so two holders cannot deadlock.

    It opens in the round trip of the first `fetch`, and commits in that of whatever is still queued at its end.
    """
    async with connection(purpose) as conn:
        conn.queue("begin")
        conn.queue(_LOCK, {"locks": as_array(sorted(set(locks)))})
        yield conn
        conn.queue("commit")
        await conn.send()


def _cut(conn: Connection) -> None:
    """Fails a query whose server has gone silent, which TCP alone can take many minutes to notice."""
    with contextlib.suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(conn.fileno())) as peer:
        peer.shutdown(socket.SHUT_RDWR)


async def fetch(sql: str, params: Mapping[str, Any] | None = None, conn: Connection | None = None) -> Rows:
    """Runs one statement, on its own if no connection is given."""
    if conn is None:
        async with connection() as conn:
            return await fetch(sql, params, conn)
    rows = conn.queue(sql, params)
    await conn.send()
    return rows


def as_json(value: Any) -> str:
    """Many rows as one parameter, which costs far less than an array for each column."""
    return _encode(value).decode()


def as_array(numbers: Iterable[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"
