"""Many submissions in few requests."""

import asyncio
import time
from collections.abc import Iterator

import msgspec

from agent_reach.connection import Connection, pauses
from agent_reach.errors import ApiError, from_problem
from agent_reach.task import Task

MAX_TASKS = 1000
MAX_BYTES = 4 * 2**20


async def submit(connection: Connection, bodies: list[bytes]) -> list[Task | ApiError]:
    """A batch can succeed while some of its tasks meet a rate limit or an outage. Those are sent again."""
    answers: dict[int, Task | ApiError] = {}
    unsettled = dict(enumerate(bodies))
    give_up_at = time.monotonic() + connection.retry_for
    for pause in pauses():
        await asyncio.sleep(pause)
        for batch in _batches(unsettled.copy()):
            reply = await connection.request("POST", "/tasks/batch", b'{"tasks":[%b]}' % b",".join(batch.values()))
            for place, item in zip(batch, reply.json()["items"], strict=True):
                answer = answers[place] = from_problem(item) if "code" in item else msgspec.convert(item, Task)
                if isinstance(answer, Task) or (answer.status < 500 and answer.status != 429):
                    del unsettled[place]
                    give_up_at = time.monotonic() + connection.retry_for
        if not unsettled or time.monotonic() >= give_up_at:
            break
    return list(answers.values())


def _batches(bodies: dict[int, bytes]) -> Iterator[dict[int, bytes]]:
    batch: dict[int, bytes] = {}
    size = 0
    for place, body in bodies.items():
        if len(batch) == MAX_TASKS or (batch and size + len(body) > MAX_BYTES):
            yield batch
            batch, size = {}, 0
        batch[place] = body
        size += len(body)
    if batch:
        yield batch
