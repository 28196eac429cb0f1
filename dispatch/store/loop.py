"""Running things beside, and periodically on, the process's one event loop."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, TypeVar

from django.conf import settings
from django.db import close_old_connections

from dispatch.store.database import UNAVAILABLE

log = logging.getLogger(__name__)
T = TypeVar("T")

_threads = {name: ThreadPoolExecutor(count, name) for name, count in settings.REACH_ORM_THREADS.items()}
_running: set[asyncio.Task[Any]] = set()
_imported: dict[str, ModuleType] = {}


async def imported(name: str) -> ModuleType:
    """Imports on first use, and off the loop, because the protocols' libraries are large."""
    if name not in _imported:
        _imported[name] = await asyncio.to_thread(importlib.import_module, name)
    return _imported[name]


async def in_thread(function: Callable[..., T], *args: Any, threads: str = "services") -> T:
    """Runs ORM code, and gives its connection back to the pool.

    The loop waits for `services` and `index`, so code on those threads must not wait for the loop.
    """

    def run() -> T:
        try:
            return function(*args)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_threads[threads], run)


def spawn(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """Like `create_task`, which alone does not keep a task from being collected."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


class Guarded:
    """A step that logs its failures and returns whether it succeeded. An outage is logged once, when it begins."""

    def __init__(self, step: Callable[[], Awaitable[object]]) -> None:
        self._step, self._failing = step, False

    async def __call__(self) -> bool:
        was_failing, self._failing = self._failing, True
        try:
            await self._step()
            self._failing = False
        except UNAVAILABLE as error:
            if not was_failing:
                log.warning("Postgres is unavailable to %s: %s", self._step.__qualname__, error)
        except Exception:
            log.exception("%s failed", self._step.__qualname__)
        return not self._failing


async def repeat(step: Callable[[], Awaitable[object]], every_seconds: float) -> None:
    attempt = Guarded(step)
    while True:
        await attempt()
        await asyncio.sleep(every_seconds)


async def cancel(tasks: "list[asyncio.Task[Any]]") -> None:
    """Asks until they end: a library may turn a cancellation into an error, which a duty would log and outlive."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=1)


async def wait_for(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
