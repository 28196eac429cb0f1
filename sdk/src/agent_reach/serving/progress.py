"""`running` receipts, which keep long work alive and bring word of its cancellation."""

import asyncio
import math
import time

from agent_reach import values
from agent_reach.connection import Connection
from agent_reach.errors import Conflict, NotFound, ReachError
from agent_reach.serving.execution import Execution
from agent_reach.serving.receipts import Receipt, receipt_path

SILENCE_MS = 45_000  # After so long without a receipt, the service may take this process for dead.
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 5


class Progress:
    """`keep_reporting` runs on the SDK's own loop, so a handler that blocks its loop is not taken for a crash."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._watched: dict[Execution, float] = {}  # since when

    def watch(self, execution: Execution) -> None:
        self._watched[execution] = time.monotonic()

    def forget(self, execution: Execution) -> None:
        del self._watched[execution]

    async def keep_reporting(self) -> None:
        due: dict[Execution, float] = {}
        async with asyncio.TaskGroup() as reports:
            while True:
                await asyncio.sleep(FIRST_PAUSE)
                now, watched = time.monotonic(), self._watched.copy()
                for gone in due.keys() - watched.keys():
                    del due[gone]
                for execution, since in watched.items():
                    if due.get(execution, since + FIRST_PAUSE) <= now:
                        due[execution] = math.inf
                        reports.create_task(self._report(execution, due, min(now - since, LONGEST_PAUSE)))

    async def _report(self, execution: Execution, due: dict[Execution, float], pause: float) -> None:
        delivery = execution.delivery
        body = values.encode(Receipt(delivery.attempt_id, "running", timeout_ms=SILENCE_MS))
        try:
            reply = await self._connection.request("POST", receipt_path(delivery.task_id), body, retry_for=0)
            if reply.json()["cancelled"] and not delivery.cancelled:
                execution.cancel()
        except Conflict as conflict:
            # After `stale_attempt` the work goes on, because a late success still settles the task.
            if conflict.code == "already_final":
                execution.cancel()
            return
        except NotFound as error:
            if error.code == "not_found":
                return
        except (ReachError, ValueError):
            pause = FIRST_PAUSE
        due[execution] = time.monotonic() + pause
