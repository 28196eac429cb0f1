"""Starts and stops what the async services stand on, and lets synchronous code call them."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from dispatch.rules.values import MIB
from dispatch.store import bus, database, loop, mirror, standings, tally
from dispatch.store.index import index

T = TypeVar("T")
_loop: asyncio.AbstractEventLoop | None = None


@contextlib.asynccontextmanager
async def running(*duties: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """`duties` run until the block ends. Entering does not wait for Postgres."""
    global _loop
    index.reset()
    await database.open_pool()
    background = [
        asyncio.create_task(duty)
        for duty in (
            loop.repeat(index.refresh, mirror.POLL_SECONDS),
            loop.repeat(tally.flush, 1),
            loop.repeat(standings.flush_successes, 0.5),
            bus.send_forever(),
            *duties,
        )
    ]
    _loop = asyncio.get_running_loop()
    try:
        yield
    finally:
        _loop = None
        await loop.cancel(background)
        with contextlib.suppress(*database.UNAVAILABLE):
            await tally.flush()
        await database.close_pool()


def call(work: Coroutine[Any, Any, T]) -> T:
    """Runs an async service from a view, a job or a command, and waits for it.

    Do not call it inside `transaction.atomic`: it has its own connection, and would wait for your locks.
    """
    if _loop is not None:
        return asyncio.run_coroutine_threadsafe(work, _loop).result()

    async def alone() -> T:
        async with running():
            await index.refresh()
            return await work

    return asyncio.run(alone())


def tune_interpreter() -> None:
    """For servers."""
    # The loop gives up the interpreter's lock at each read and write, and a busy thread would keep it for 5 ms.
    sys.setswitchinterval(0.0002)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, and a batch causes no page faults.
    bytes(30 * MIB)
    # Tasks make little cyclic garbage, and the default thresholds rescan the live ones constantly.
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
