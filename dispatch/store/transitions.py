"""The one writer of task state."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from msgspec.structs import replace

from audit.recording import detail_text
from dispatch.rules import lanes
from dispatch.rules.problems import Problem
from dispatch.rules.task import WAITING, Attempt, Change, State, Task
from dispatch.store import aftermath, database, entries, tasks
from dispatch.store.batching import Batcher
from dispatch.store.database import Connection

Decide = Callable[[Task], Change | None]

_STATE = ", ".join(f"{name} = new.{name}" for name in State.__struct_fields__[1:])
_ATTEMPT = ", ".join(Attempt.__struct_fields__)
_ENDING = ("expires_at", "finished_at", "outcome", "agent_status", "error", "reference", "evidence")
# "is true" keeps the planner from turning the hashed lookup into a nested loop.
_WON = "(seq in (select seq from won)) is true"

_APPLY = f"""
    with won as (
        update dispatch_taskstate state set {_STATE}
        from json_populate_recordset(null::dispatch_taskstate, %(states)s) new
        where state.seq = new.seq and state.revision = new.revision - 1
        returning state.seq, state.status
    ), dequeued as (
        delete from dispatch_ready ready using won
        where ready.seq = won.seq and won.status not in ('pending', 'retry')
    ), queued as (
        insert into dispatch_ready select * from json_populate_recordset(null::dispatch_ready, %(ready)s) where {_WON}
        on conflict (seq) do update
        set lane = excluded.lane, route = excluded.route, since = excluded.since, due_at = excluded.due_at
    ), started as (
        insert into dispatch_attempt ({_ATTEMPT})
        select {_ATTEMPT} from json_populate_recordset(null::dispatch_attempt, %(started)s) where {_WON}
        returning seq, number, agent_id, capability, expires_at
    ), taken as (
        insert into dispatch_slot (seq, number, agent_id, capability, worker_id, expires_at, offered)
        select seq, number, agent_id, capability, case when expires_at is null then %(worker)s::bigint else 0 end,
               expires_at, expires_at is not null
        from started
    ), answered as (
        update dispatch_attempt attempt set {", ".join(f"{name} = new.{name}" for name in _ENDING)}
        from (select * from json_populate_recordset(null::dispatch_attempt, %(answered)s) where {_WON}) new
        where attempt.seq = new.seq and attempt.number = new.number
        returning new.seq, new.number, new.finished_at, new.expires_at, new.reference
    ), freed as (
        delete from dispatch_slot slot using answered
        where slot.seq = answered.seq and slot.number = answered.number and answered.finished_at is not null
    ), accepted as (
        update dispatch_slot slot
        set worker_id = 0, offered = false, expires_at = answered.expires_at, reference = answered.reference
        from answered
        where slot.seq = answered.seq and slot.number = answered.number and answered.finished_at is null
    ), edited as (
        update dispatch_task task set payload = new.payload
        from (select * from json_to_recordset(%(edits)s) as edit(seq bigint, payload text) where {_WON}) new
        where task.seq = new.seq
    ), audited as (
        {entries.INSERT} where (task_seq in (select seq from won)) is true
    )
    select array(select seq from won)
"""


async def apply(changes: Sequence[Change], conn: Connection | None = None, worker_id: int = 0) -> set[int]:
    """Writes, in one statement, the changes whose task has not moved meanwhile; returns those tasks' `seq`.

    A task may appear once. After the commit, pass the winners to `aftermath.announce`.
    """
    rows: dict[str, list[Any]] = {name: [] for name in ("states", "ready", "started", "answered", "edits", "entries")}
    for change in sorted(changes, key=lambda change: change.state.seq):  # one order of row locks, so no deadlock
        state, attempt = change.state, change.attempt
        rows["states"].append(state)
        if state.status in WAITING:
            rows["ready"].append(_ready(change.applied()))
        if attempt is not None and attempt.number > change.task.state.attempt_count:
            rows["started"].append(attempt)
        elif attempt is not None:
            rows["answered"].append(replace(attempt, candidates="", endpoint=None))
        if change.payload is not None:
            rows["edits"].append({"seq": state.seq, "payload": change.payload})
        if change.action is not None:
            rows["entries"].append(_entry(change, change.action))
    params = {name: database.as_json(values) for name, values in rows.items()}
    return set((await database.fetch(_APPLY, {**params, "worker": worker_id}, conn))[0][0])


def _ready(task: Task) -> dict[str, Any]:
    request, state = task.request, task.state
    lane, route = lanes.stored_lane(lanes.lane_of(request, state))
    return {"seq": state.seq, "lane": lane, "route": route, "size": request.size} | {
        "since": state.since,
        "due_at": state.due_at,
    }


def _entry(change: Change, action: str) -> entries.Entry:
    request, state, attempt = change.task.request, change.state, change.attempt
    entry = entries.Entry(
        action,
        change.actor or request.principal,
        request.tenant,
        state.capability,
        state.seq,
        request.task_id,
        request.trace_id,
        status=state.status,
    )
    if attempt is not None:
        entry.capability, entry.agent_id = attempt.capability, attempt.agent_id
        entry.outcome, entry.duration_ms = attempt.outcome, attempt.duration_ms
    if state.fallback_path:
        entry.fallback_path = [*state.fallback_path, state.capability]
    if state.reason or change.detail:
        until = {"until": state.due_at.isoformat()} if state.due_at else {}
        entry.detail = detail_text({"reason": state.reason, **until, **(change.detail or {})})
    return entry


async def _decide_each(calls: list[tuple[Task, Decide]]) -> list[Task | Exception]:
    answers: dict[int, Task | Exception] = {}
    known = {task.state.seq: task for task, _ in calls}
    todo = dict(enumerate(calls))
    first = True
    while todo:
        changes: dict[int, tuple[int, Change]] = {}
        for position, (given, decide) in list(todo.items()):
            seq = given.state.seq
            if seq in changes:
                continue
            try:
                if (task := given if first else known.get(seq)) is None:
                    raise Problem("not_found", "The task has been removed.")
                if (change := decide(task)) is not None:
                    changes[seq] = position, change
                    continue
                answers[position] = task
            except Exception as error:
                answers[position] = error
            del todo[position]
        won = await apply([change for _, change in changes.values()]) if changes else ()
        for seq in won:
            position, change = changes[seq]
            answers[position] = change.applied()
            del todo[position]
        aftermath.announce([changes[seq][1] for seq in won])
        if todo:
            known, first = await tasks.by_seq({task.state.seq for task, _ in todo.values()}), False
    return [answers[position] for position in range(len(calls))]


_decisions = Batcher(_decide_each, most=500)


def transact(task: Task, decide: Decide, size: int = 0) -> "asyncio.Future[Task]":
    """Commits `decide(task)`. If someone else changed the task first, it is read again and `decide` runs again.

    `size` is that of any result or payload that the change brings.
    """
    return _decisions((task, decide), size)


async def transact_all(seqs: Collection[int], decide: Decide) -> list[Task]:
    found = await tasks.by_seq(seqs)
    return await asyncio.gather(*(transact(task, decide) for task in found.values()))
