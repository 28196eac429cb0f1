"""Reading tasks."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from dispatch.rules.task import Attempt, Request, State, Task
from dispatch.store import database
from dispatch.store.batching import Batcher
from dispatch.store.pipeline import Connection, Rows

_SPLIT = len(Request.__struct_fields__)
COLUMNS = ", ".join(
    [*(f"task.{name}" for name in Request.__struct_fields__), *(f"state.{name}" for name in State.__struct_fields__)]
)
_ATTEMPTS = """
    (select coalesce(json_agg(attempt order by number), '[]')::text from dispatch_attempt attempt where seq = task.seq)
"""
# "offset 0" keeps each lookup a lookup, whatever size the table had when the statement was planned.
_FROM_SEQS = """
    from dispatch_taskstate state, lateral (select * from dispatch_task where seq = state.seq offset 0) task
    where state.seq = any(%(seqs)s::bigint[])
"""
_WITHOUT_ATTEMPTS = f"select {COLUMNS} {_FROM_SEQS}"
_BY_SEQ = f"select {_ATTEMPTS}, {COLUMNS} {_FROM_SEQS}"
_BY_ID = f"""
    select named.task_id, named.principal, named.fingerprint, {_ATTEMPTS}, {COLUMNS}
    from json_array_elements_text(%(ids)s) as wanted(task_id),
    lateral (select * from dispatch_task where task_id = wanted.task_id offset 0) named,
    lateral (select * from dispatch_task where task_id = coalesce(named.alias_of, named.task_id) offset 0) task,
    lateral (select * from dispatch_taskstate where seq = task.seq offset 0) state
"""
_read_attempts = msgspec.json.Decoder(list[Attempt]).decode


class Found(NamedTuple):
    """`principal` and `fingerprint` are those of the id that was asked for, which may be an alias of `task`."""

    task: Task
    principal: str
    fingerprint: str


async def without_attempts(seqs: Collection[int], conn: Connection | None = None) -> dict[int, Task]:
    return from_rows(await database.fetch(_WITHOUT_ATTEMPTS, {"seqs": database.as_array(seqs)}, conn))


def from_rows(rows: Rows) -> dict[int, Task]:
    """Rows of `COLUMNS`, by `seq`."""
    return {row[_SPLIT]: _task(row, []) for row in rows}


async def by_seq(seqs: Collection[int]) -> dict[int, Task]:
    rows = await database.fetch(_BY_SEQ, {"seqs": database.as_array(seqs)})
    return {task.state.seq: task for task in (_task(row[1:], _read_attempts(row[0])) for row in rows)}


async def by_id(task_ids: Collection[str]) -> dict[str, Found]:
    rows = await database.fetch(_BY_ID, {"ids": database.as_json(list(task_ids))})
    return {row[0]: Found(_task(row[4:], _read_attempts(row[3])), row[1], row[2].hex) for row in rows}


async def _find_each(task_ids: list[str]) -> list[Found | None]:
    found = await by_id(set(task_ids))
    return [found.get(task_id) for task_id in task_ids]


find = Batcher(_find_each, most=100)


def _task(row: tuple[Any, ...], attempts: list[Attempt]) -> Task:
    return Task(Request(*row[:_SPLIT]), State(*row[_SPLIT:]), attempts)
