"""Reading tasks."""

from collections.abc import Collection
from typing import Any, NamedTuple

from dispatch.rules.task import Attempt, Request, State, Task
from dispatch.store import database
from dispatch.store.batching import Batcher
from dispatch.store.pipeline import Connection, Rows

_SPLIT = len(Request.__struct_fields__)
COLUMNS = ", ".join(
    [*(f"task.{name}" for name in Request.__struct_fields__), *(f"state.{name}" for name in State.__struct_fields__)]
)
# "offset 0" keeps each lookup a lookup, whatever size the table had when the statement was planned.
_BY_SEQ = f"""
    select {COLUMNS} from dispatch_taskstate state,
    lateral (select * from dispatch_task where seq = state.seq offset 0) task
    where state.seq = any(%(seqs)s::bigint[])
"""
_BY_ID = f"""
    select named.task_id, named.principal, named.fingerprint, {COLUMNS}
    from json_array_elements_text(%(ids)s) as wanted(task_id),
    lateral (select * from dispatch_task where task_id = wanted.task_id offset 0) named,
    lateral (select * from dispatch_task where task_id = coalesce(named.alias_of, named.task_id) offset 0) task,
    lateral (select * from dispatch_taskstate where seq = task.seq offset 0) state
"""
_ATTEMPTS = f"""
    select {", ".join(Attempt.__struct_fields__).replace("attempt_id", "attempt_id::text")}
    from dispatch_attempt where seq = any(%(seqs)s::bigint[]) order by seq, number
"""


class Found(NamedTuple):
    """`principal` and `fingerprint` are those of the id that was asked for, which may be an alias of `task`."""

    task: Task
    principal: str
    fingerprint: str


async def without_attempts(seqs: Collection[int], conn: Connection | None = None) -> dict[int, Task]:
    return from_rows(await database.fetch(_BY_SEQ, {"seqs": database.as_array(seqs)}, conn))


def from_rows(rows: Rows) -> dict[int, Task]:
    """Rows of `COLUMNS`, by `seq`."""
    return {task.state.seq: task for task in map(_task, rows)}


async def by_seq(seqs: Collection[int]) -> dict[int, Task]:
    async with database.connection() as conn:
        tasks = await without_attempts(seqs, conn)
        await _add_attempts(list(tasks.values()), conn)
    return tasks


async def by_id(task_ids: Collection[str]) -> dict[str, Found]:
    async with database.connection() as conn:
        rows = await database.fetch(_BY_ID, {"ids": database.as_json(list(task_ids))}, conn)
        found = {row[0]: Found(_task(row[3:]), row[1], row[2].hex) for row in rows}
        await _add_attempts([entry.task for entry in found.values()], conn)
    return found


async def _find_each(task_ids: list[str]) -> list[Found | None]:
    found = await by_id(set(task_ids))
    return [found.get(task_id) for task_id in task_ids]


find = Batcher(_find_each, most=100)


def _task(row: tuple[Any, ...]) -> Task:
    return Task(Request(*row[:_SPLIT]), State(*row[_SPLIT:]), [])


async def _add_attempts(tasks: list[Task], conn: Connection) -> None:
    """They may be newer than the state. A change decided on such a mix fails its revision check."""
    attempts: dict[int, list[Attempt]] = {task.state.seq: [] for task in tasks if task.state.attempt_count}
    if attempts:
        for row in await database.fetch(_ATTEMPTS, {"seqs": database.as_array(attempts)}, conn):
            attempts[row[0]].append(Attempt(*row))
        for task in tasks:
            task.attempts = attempts.get(task.state.seq, [])[: task.state.attempt_count]
