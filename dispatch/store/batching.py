"""Many calls, one statement."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from dispatch.rules.values import MIB
from dispatch.store.database import UNAVAILABLE
from dispatch.store.loop import spawn
from dispatch.store.pacing import Pace

In = TypeVar("In")
Out = TypeVar("Out")


class Batcher(Generic[In, Out]):
    """A batch forms only while the previous one is in flight, so a lone call waits for nothing.

    `gap_seconds` is for `Pace`.
    """

    def __init__(
        self, run: Callable[[list[In]], Awaitable[Sequence[Out | Exception]]], most: int = 1000, gap_seconds: float = 0
    ) -> None:
        self._run, self._most, self._pace = run, most, Pace(gap_seconds)
        self._waiting: deque[tuple[In, int, asyncio.Future[Out]]] = deque()
        self._flusher: asyncio.Task[None] | None = None

    def __call__(self, item: In, size: int = 0) -> "asyncio.Future[Out]":
        future: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, size, future))
        if self._flusher is None or self._flusher.done():
            self._flusher = spawn(self._flush())
        return future

    async def _flush(self) -> None:
        while self._waiting:
            await self._pace.next_turn()
            items, futures, room = list[In](), [], 4 * MIB
            while self._waiting and len(items) < self._most and room > 0:
                item, size, future = self._waiting.popleft()
                items.append(item)
                futures.append(future)
                room -= size
            self._pace.count(len(items))
            for future, answer in zip(futures, await self._answers(items), strict=True):
                if future.done():
                    continue
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)

    async def _answers(self, items: list[In]) -> Sequence[Out | Exception]:
        try:
            return await self._run(items)
        except Exception as error:
            if isinstance(error, UNAVAILABLE) or len(items) == 1:
                return [error] * len(items)
        # One bad row must not fail the rest.
        half = len(items) // 2
        return [*await self._answers(items[:half]), *await self._answers(items[half:])]
