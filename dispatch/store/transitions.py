"""The one writer of task state."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any

from msgspec import defstruct

from audit.recording import detail_text
from dispatch.rules import lanes
from dispatch.rules.problems import Problem
from dispatch.rules.task import WAITING, Change, Task
from dispatch.store import aftermath, database, entries, tasks, transition_sql
from dispatch.store.batching import Batcher
from dispatch.store.pipeline import Connection, Rows

Decide = Callable[[Task], Change | None]
_Answer = defstruct("_Answer", [(name, Any, None) for name in transition_sql.ANSWER], omit_defaults=True, gc=False)
_answer_of = attrgetter(*transition_sql.ANSWER)
_by_seq = attrgetter("state.seq")


def apply(changes: Sequence[Change], conn: Connection, worker_id: int = 0) -> Rows:
    """Queues one statement that writes the changes whose task has not moved meanwhile. Its rows are their `seq`.

    A task may appear once. After the commit, pass the winners to `aftermath.announce`.
    """
    rows: dict[str, list[Any]] = defaultdict(list)
    parts = set[str]()  # those that need no rows of their own
    for change in sorted(changes, key=_by_seq):  # one order, so that two batches cannot deadlock
        state, attempt = change.state, change.attempt
        rows["states"].append(state)
        if state.status in WAITING:
            rows["ready"].append(_ready(change.applied()))
        elif change.task.state.status in WAITING:
            parts.add("dequeued")
        if attempt is not None and attempt.number > change.task.state.attempt_count:
            rows["started"].append(attempt)
        elif attempt is not None:
            rows["answered"].append(_Answer(*_answer_of(attempt)))
            parts.add("freed" if attempt.finished_at else "accepted")
        if change.payload is not None:
            rows["edits"].append({"seq": state.seq, "payload": change.payload})
        if change.action is not None:
            rows["entries"].append(_entry(change, change.action))
    params = {name: database.as_json(values) for name, values in rows.items()}
    return conn.queue(transition_sql.statement(frozenset(parts.union(rows))), {**params, "worker": worker_id})


def _ready(task: Task) -> dict[str, Any]:
    request, state = task.request, task.state
    lane, route = lanes.stored_lane(lanes.lane_of(request, state))
    return {
        "seq": state.seq,
        "lane": lane,
        "route": route,
        "size": request.size,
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
    todo = dict(enumerate(calls))
    reread: dict[int, Task] | None = None
    while todo:
        changes: dict[int, tuple[int, Change]] = {}
        for position, (given, decide) in list(todo.items()):
            seq = given.state.seq
            if seq in changes:
                continue
            try:
                if (task := given if reread is None else reread.get(seq)) is None:
                    raise Problem("not_found", "The task has been removed.")
                if (change := decide(task)) is not None:
                    changes[seq] = position, change
                    continue
                answers[position] = task
            except Exception as error:
                answers[position] = error
            del todo[position]
        won: Rows = []
        if changes:
            async with database.connection("transitions") as conn:
                won = apply([change for _, change in changes.values()], conn)
                await conn.send()
        for (seq,) in won:
            position, change = changes[seq]
            answers[position] = change.applied()
            del todo[position]
        aftermath.announce([changes[seq][1] for (seq,) in won])
        if todo:
            reread = await tasks.by_seq({task.state.seq for task, _ in todo.values()})
    return [answers[position] for position in range(len(calls))]


_decisions = Batcher(_decide_each, most=500, gap_seconds=0.008)


def transact(task: Task, decide: Decide, size: int = 0) -> "asyncio.Future[Task]":
    """Commits `decide(task)`. If someone else changed the task first, it is read again and `decide` runs again.

    `size` is that of any result or payload that the change brings.
    """
    return _decisions((task, decide), size)


async def transact_all(seqs: Collection[int], decide: Decide) -> list[Task]:
    found = await tasks.by_seq(seqs)
    return await asyncio.gather(*(transact(task, decide) for task in found.values()))
