"""A started agent: what pulled and pushed deliveries have in common."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agent_reach import background
from agent_reach.connection import Connection, log
from agent_reach.delivery import Delivery, handling
from agent_reach.presence import Presence
from agent_reach.serving.execution import Execution
from agent_reach.serving.progress import Progress
from agent_reach.serving.receipts import Outbox, Receipt

if TYPE_CHECKING:
    from agent_reach.serving.tools import Tool

T = TypeVar("T")


class Runtime:
    def __init__(
        self, connection: Connection, registration: dict[str, Any], tools: dict[str, Tool], state_dir: str | Path | None
    ) -> None:
        self.connection, self._tools = connection, tools
        self.capacity: int = registration["max_concurrency"]
        self.busy = 0
        self.freed = asyncio.Event()
        self.presence = Presence(connection, registration, lambda: self.busy / self.capacity)
        self._outbox = Outbox(connection, self.presence.agent_id, state_dir)
        self._progress = Progress(connection)
        self._threads = ThreadPoolExecutor(self.capacity, "agent-reach-handler")
        self._unfinished: set[asyncio.Task[Any]] = set()

    async def start(self) -> None:
        await self.presence.join()
        self._reporting = background.start(self._progress.keep_reporting())
        for task_id, receipt in self._outbox.left_over():
            self._spawn(self._outbox.send(task_id, receipt, saved=True))

    async def stop(self) -> None:
        await self.presence.leave()
        if self.busy:
            log.info("Agent %s is finishing its tasks: %d left", self.presence.agent_id, self.busy)
        self._outbox.closing = True
        while self._unfinished:
            await asyncio.wait(self._unfinished)
        self._reporting.cancel()
        self._threads.shutdown(wait=False)

    def begin(self, delivery: Delivery) -> tuple[Execution, asyncio.Task[Receipt]]:
        versioned = self._tools.get(f"{delivery.target_capability}@{delivery.version}")
        execution = Execution(delivery, versioned or self._any_version(delivery.target_capability))
        context = contextvars.copy_context()
        context.run(handling.set, delivery)
        self.busy += 1
        return execution, self._spawn(self._run(execution), context)

    def answer_by_receipt(self, execution: Execution, outcome: asyncio.Task[Receipt]) -> None:
        self._progress.watch(execution)
        self._spawn(self._report(execution, outcome))

    def _any_version(self, capability: str) -> Tool | None:
        """The unversioned tool, else the version that was declared last."""
        versions = (tool for skill, tool in reversed(self._tools.items()) if skill.startswith(f"{capability}@"))
        return self._tools.get(capability) or next(versions, None)

    async def _run(self, execution: Execution) -> Receipt:
        try:
            return await execution.run(self.connection, self._threads, self.presence.now())
        finally:
            self.busy -= 1
            self.freed.set()

    async def _report(self, execution: Execution, outcome: asyncio.Task[Receipt]) -> None:
        try:
            await self._outbox.send(execution.delivery.task_id, await outcome)
        finally:
            self._progress.forget(execution)

    def _spawn(self, work: Coroutine[Any, Any, T], context: contextvars.Context | None = None) -> asyncio.Task[T]:
        task = asyncio.create_task(work, context=context)
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        return task
