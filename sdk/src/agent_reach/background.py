"""The SDK's own event loop. Blocking calls run on it, and so do heartbeats, which a busy caller must not hold up."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

# By process id: a forked child needs a loop of its own, and closing its parent's would take the parent's sockets.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


def start(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """The coroutine sees the caller's context variables."""
    return asyncio.run_coroutine_threadsafe(coroutine, _loops.get(os.getpid()) or _new_loop())


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    future = start(coroutine)
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        raise


def _new_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="agent-reach", daemon=True).start()
    return _loops[os.getpid()]


@atexit.register
def _close_connections() -> None:
    if loop := _loops.get(os.getpid()):
        run(loop.shutdown_asyncgens())
