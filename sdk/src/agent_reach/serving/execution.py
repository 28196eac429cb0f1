"""One run of a handler, and the receipt that says what became of it."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import inspect
import reprlib
import time
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import msgspec

from agent_reach import blobs, values
from agent_reach.connection import Connection, log
from agent_reach.delivery import Delivery
from agent_reach.errors import NotFound, ReachError, Reject, Retry
from agent_reach.serving.receipts import Receipt

if TYPE_CHECKING:
    from agent_reach.serving.tools import Tool

MAX_ERROR_CHARACTERS = 2000


class Execution:
    def __init__(self, delivery: Delivery, tool: Tool | None) -> None:
        self.delivery, self.tool = delivery, tool
        self._interruptible: asyncio.Task[Any] | None = None
        self._loop = asyncio.get_running_loop()
        self._ids = {"task_id": delivery.task_id, "trace_id": delivery.trace_id}
        self._note("received")

    def cancel(self) -> None:
        """From any thread. An action with side effects is told, but never stopped halfway."""
        self.delivery.cancelled = True
        self._loop.call_soon_threadsafe(lambda: self._interruptible and self._interruptible.cancel())

    async def run(self, connection: Connection, threads: Executor, now: float) -> Receipt:
        began, attempt_id = time.monotonic(), self.delivery.attempt_id
        try:
            result = await self._result(connection, threads, now)
            receipt = Receipt(attempt_id, "succeeded", msgspec.Raw(_json(result)))
        except (Retry, Reject) as error:
            receipt = Receipt(attempt_id, "failed", error=_text(str(error)), retryable=isinstance(error, Retry))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if not self.delivery.cancelled:
                log.exception("raised %s task_id=%s trace_id=%s", *self._subject(), extra=self._ids)
            # The service knows whether this is safe to retry: an admin may have overruled `side_effect=False`.
            receipt = Receipt(attempt_id, "unknown", error=_text(f"{type(error).__name__}: {error}"))
        self._note("finished", f" status={receipt.status} duration_ms={(time.monotonic() - began) * 1000:.0f}")
        return receipt

    async def _result(self, connection: Connection, threads: Executor, now: float) -> Any:
        tool, delivery = self.tool, self.delivery
        if tool is None:
            raise Retry(f"This instance has no tool for {delivery.target_capability}.")
        if now > delivery.start_before.timestamp():
            raise Retry("The delivery arrived after its start_before.")
        call = functools.partial(tool.function, **await self._arguments(connection, tool))
        if delivery.cancelled:
            raise Reject("Cancelled before it started.")
        self._note("started")
        result = call() if tool.is_async else await self._loop.run_in_executor(threads, _guarded(call))
        if not inspect.isawaitable(result):  # A decorator can hide that a function is async.
            return result
        self._interruptible = asyncio.current_task() if tool.read_only else None
        try:
            return await result
        finally:
            self._interruptible = None

    async def _arguments(self, connection: Connection, tool: Tool) -> dict[str, Any]:
        delivery = self.delivery
        try:
            delivery.context = await blobs.resolve(connection, delivery.context)
            payload = await blobs.resolve_fields(connection, tool.decode(delivery.payload_json), tool.decode)
        except (NotFound, ValueError) as error:
            raise Reject(f"A $blob reference does not lead to a JSON value: {error}") from None
        except ReachError as error:
            raise Retry(f"A blob could not be fetched: {error}") from None
        if blobs.is_reference(payload):  # It would hide its `tenant` from the service's check.
            raise Reject("A whole payload cannot be a $blob reference; its fields can.")
        return tool.arguments(payload)

    def _subject(self) -> tuple[str, str, str]:
        return self.delivery.target_capability, self.delivery.task_id, self.delivery.trace_id

    def _note(self, event: str, more: str = "") -> None:
        log.info("%s %s task_id=%s trace_id=%s%s", event, *self._subject(), more, extra=self._ids)


def _guarded(call: Any) -> Any:
    """Runs in another thread with this task's context variables."""
    context = contextvars.copy_context()

    def run() -> Any:
        try:
            return context.run(call)
        except StopIteration as error:  # A future cannot carry it, and would never finish.
            raise RuntimeError("The handler raised StopIteration.") from error

    return run


def _json(result: Any) -> bytes:
    try:
        return values.result_json(result)
    except ValueError as error:
        raise ValueError(f"The handler finished, but {error} It returned {reprlib.repr(result)}") from None


def _text(error: str) -> str | None:
    return values.printable(error[:MAX_ERROR_CHARACTERS]) or None
