"""The one writer of task state."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from audit.recording import detail_text
from dispatch.rules import lanes
from dispatch.rules.problems import Problem
from dispatch.rules.task import WAITING, Attempt, Change, State, Task
from dispatch.store import aftermath, database, entries, tasks
from dispatch.store.batching import Batcher
from dispatch.store.database import Connection

Decide = Callable[[Task], Change | None]

_STATE = ", ".join(State.__struct_fields__[1:])
_ATTEMPT = ", ".join(Attempt.__struct_fields__)
_ANSWER_FIELDS = ("number", "expires_at", "finished_at", "outcome", "agent_status", "error", "reference", "evidence")
_ENDING = ", ".join(_ANSWER_FIELDS[1:])
_SAME_NUMBER = "number = (%(answered)s::jsonb -> seq::text -> 'number')::int"

# Each parameter is an object of rows by `seq`, and nothing is joined: a join that was planned while a table was tiny
# would go on scanning that table whole. Under a race Postgres checks the revision again on the newer row.
_APPLY = f"""
    with won as (
        update dispatch_taskstate was set ({_STATE}) = (
            select {_STATE} from jsonb_populate_record(null::dispatch_taskstate, %(states)s::jsonb -> was.seq::text)
        )
        where seq = any(%(seqs)s::bigint[]) and revision + 1 = (%(states)s::jsonb -> seq::text -> 'revision')::int
        returning seq, seq::text as key
    ), dequeued as (
        delete from dispatch_ready where seq = any(array(select seq from won where %(dequeued)s::jsonb ? key))
    ), queued as (
        insert into dispatch_ready
        select new.* from won, jsonb_populate_record(null::dispatch_ready, %(ready)s::jsonb -> key) new
        where %(ready)s::jsonb ? key
        on conflict (seq) do update
        set lane = excluded.lane, route = excluded.route, since = excluded.since, due_at = excluded.due_at
    ), started as (
        insert into dispatch_attempt ({_ATTEMPT})
        select {_ATTEMPT} from (select key from won where %(started)s::jsonb ? key) won,
            jsonb_populate_record(null::dispatch_attempt, %(started)s::jsonb -> key)
        returning seq, number, agent_id, capability, expires_at
    ), taken as (
        insert into dispatch_slot (seq, number, agent_id, capability, worker_id, expires_at, offered)
        select seq, number, agent_id, capability, case when expires_at is null then %(worker)s::bigint else 0 end,
               expires_at, expires_at is not null
        from started
    ), answered as (
        update dispatch_attempt was set ({_ENDING}) = (
            select {_ENDING} from jsonb_populate_record(null::dispatch_attempt, %(answered)s::jsonb -> was.seq::text)
        )
        where seq = any(array(select seq from won where %(answered)s::jsonb ? key)) and {_SAME_NUMBER}
        returning seq, finished_at
    ), freed as (
        delete from dispatch_slot
        where seq = any(array(select seq from answered where finished_at is not null)) and {_SAME_NUMBER}
    ), accepted as (
        update dispatch_slot was set worker_id = 0, offered = false, (expires_at, reference) = (
            select expires_at, reference
            from jsonb_populate_record(null::dispatch_attempt, %(answered)s::jsonb -> was.seq::text)
        )
        where seq = any(array(select seq from answered where finished_at is null)) and {_SAME_NUMBER}
    ), edited as (
        update dispatch_task set payload = %(edits)s::jsonb ->> seq::text
        where seq = any(array(select seq from won where %(edits)s::jsonb ? key))
    ), audited as (
        insert into audit_entry ({entries.COLUMNS})
        select {entries.COLUMNS} from (select key from won where %(entries)s::jsonb ? key) won,
            jsonb_populate_record(null::audit_entry, %(entries)s::jsonb -> key)
    )
    select array(select seq from won)
"""
_ROWS = ("states", "dequeued", "ready", "started", "answered", "edits", "entries")


async def apply(changes: Sequence[Change], conn: Connection | None = None, worker_id: int = 0) -> set[int]:
    """Writes, in one statement, the changes whose task has not moved meanwhile; returns those tasks' `seq`.

    A task may appear once. After the commit, pass the winners to `aftermath.announce`.
    """
    rows: dict[str, dict[int, Any]] = {name: {} for name in _ROWS}
    for change in changes:
        state, attempt, seq = change.state, change.attempt, change.state.seq
        rows["states"][seq] = state
        if state.status in WAITING:
            rows["ready"][seq] = _ready(change.applied())
        elif change.task.state.status in WAITING:
            rows["dequeued"][seq] = True
        if attempt is not None and attempt.number > change.task.state.attempt_count:
            rows["started"][seq] = attempt
        elif attempt is not None:
            rows["answered"][seq] = {name: getattr(attempt, name) for name in _ANSWER_FIELDS}
        if change.payload is not None:
            rows["edits"][seq] = change.payload
        if change.action is not None:
            rows["entries"][seq] = _entry(change, change.action)
    params = {name: database.as_json(values) for name, values in rows.items()}
    answer = await database.fetch(
        _APPLY, {**params, "seqs": database.as_array(rows["states"]), "worker": worker_id}, conn
    )
    return set(answer[0][0])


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
