"""The event loop that lives beside an RQ worker's job loop, and on which tasks are claimed, sent and settled."""

import asyncio
import contextlib
import threading
from collections.abc import Callable

import uvloop
from redis import RedisError

from dispatch.store import bus, database, jobs, locks, loop, queue, runtime
from dispatch.transports import client
from dispatch.worker import reaper, schedule
from dispatch.worker.lease import RENEW_SECONDS, Lease
from dispatch.worker.router import Router

IDLE_POLL_SECONDS = 1
_JOB_PATIENCE_SECONDS = 0.1

_engine: "Engine | None" = None


def open_shift() -> None:
    """The RQ dispatch job: work is due, so this worker claims for as long as tasks keep coming."""
    if _engine is not None:
        _engine.call_soon(_engine.shift_opened.set)


class Engine:
    def __init__(self, name: str, own_queue: str) -> None:
        self._own_queue, self._lease = own_queue, Lease(name)
        self._router = Router(self._lease)
        self.shift_opened, self._stopping = asyncio.Event(), asyncio.Event()
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._live()), name="engine", daemon=True)

    def start(self) -> None:
        global _engine
        _engine = self
        self._thread.start()
        self._started.wait()

    def stop_claiming(self) -> None:
        self._router.stopping = True

    def stop(self) -> None:
        """Returns once everything in flight is settled."""
        self.call_soon(self._stopping.set)
        self._thread.join()

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._loop.call_soon_threadsafe(callback)

    async def _live(self) -> None:
        self._loop, router = asyncio.get_running_loop(), self._router
        async with runtime.running(
            loop.repeat(self._renew, RENEW_SECONDS),
            loop.repeat(self._reap, reaper.EVERY_SECONDS),
            loop.repeat(locks.evict_stalled, locks.EVICT_EVERY_SECONDS),
            loop.repeat(schedule.Schedule().tick, schedule.TICK_SECONDS),
            bus.listen_forever({"work": lambda _: router.nudged.set()}),
        ):
            runtime.tune_interpreter()
            self._started.set()
            dispatching = asyncio.create_task(self._dispatch_until_stopped())
            await self._stopping.wait()
            self.stop_claiming()
            router.nudged.set()
            await dispatching
            while router.courier.errands:
                await asyncio.wait(router.courier.errands)
            await client.close()
            with contextlib.suppress(*database.UNAVAILABLE):
                await self._lease.resign()

    async def _renew(self) -> None:
        was_valid = self._lease.is_valid
        await self._lease.renew(len(self._router.courier.errands))
        if not was_valid:
            self._router.nudged.set()

    async def _reap(self) -> None:
        await reaper.sweep(self._lease)

    async def _dispatch_until_stopped(self) -> None:
        attempt = loop.Guarded(self._dispatch)
        while not self._router.stopping:
            if not await attempt():
                await asyncio.sleep(0.25)

    async def _dispatch(self) -> None:
        router = self._router
        nudged = await loop.wait_for(router.nudged, IDLE_POLL_SECONDS)
        router.nudged.clear()
        if router.stopping or not self._lease.is_valid or not (nudged or router.has_doubts or await queue.any_due()):
            return
        self.shift_opened.clear()
        loop.spawn(asyncio.to_thread(self._enqueue_shift))
        # If Redis is away or a long job is running, work must not wait for it.
        await loop.wait_for(self.shift_opened, _JOB_PATIENCE_SECONDS)
        await router.work_shift()

    def _enqueue_shift(self) -> None:
        with contextlib.suppress(RedisError):
            jobs.enqueue(self._own_queue, f"{__name__}.open_shift")
