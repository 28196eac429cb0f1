"""Running things beside, and periodically on, the process's one event loop."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from django.db import close_old_connections

from dispatch.store.database import UNAVAILABLE

log = logging.getLogger(__name__)
T = TypeVar("T")

_threads = ThreadPoolExecutor(6, "orm")
_running: set[asyncio.Task[Any]] = set()


async def in_thread(function: Callable[..., T], *args: Any, threads: ThreadPoolExecutor = _threads) -> T:
    """Runs ORM code, and gives its connection back to the pool."""

    def run() -> T:
        try:
            return function(*args)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(threads, run)


def spawn(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """Like `create_task`, which alone does not keep a task from being collected."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


async def repeat(step: Callable[[], Awaitable[object]], every_seconds: float) -> None:
    """Never ends. An outage is logged once, when it begins."""
    name, failing = step.__qualname__, False
    while True:
        try:
            await step()
            failing = False
        except UNAVAILABLE as error:
            if not failing:
                log.warning("Postgres is unavailable to %s: %s", name, error)
            failing = True
        except Exception:
            log.exception("%s failed", name)
        await asyncio.sleep(every_seconds)


async def cancel(tasks: "list[asyncio.Task[Any]]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
