"""Settles what has run out of time: dead workers' attempts, offers, receipts and deadlines."""

import asyncio
from typing import Any

from dispatch.rules import attempts, lifecycle
from dispatch.rules.outcomes import Outcome
from dispatch.rules.task import Change, Task
from dispatch.store import clock, database, standings, tasks, transitions
from dispatch.store.index import PULSE_GAP, index
from dispatch.worker.lease import Lease

EVERY_SECONDS = 1
_BATCH = 200
WORKER_DIED = Outcome("unknown", error="The worker stopped before the agent had answered.", cause="us")
NOT_COLLECTED = Outcome("refused", error="The agent did not collect the offer in time.", cause="busy")
NO_RECEIPT = Outcome("unknown", error="No receipt came in time.")

# The row goes first, and a worker cannot renew a row that is gone, so it never sends what was settled here.
_EVICT = "delete from dispatch_worker where lease_until < now()"
_ORPHANS = f"""
    select seq, number from dispatch_slot
    where worker_id > 0 and worker_id <> all(array(select id from dispatch_worker)) limit {_BATCH}
"""
# Agents cannot send receipts while no web process runs, so they get time to catch up afterwards.
_OVERDUE = f"""
    (select seq, number from dispatch_slot where worker_id = 0 and expires_at <= now() and (offered or (
        select at > now() - %(gap)s and coalesce(resumed_at < now() - interval '15 s', true)
        from dispatch_pulse where id = 1
    )) limit {_BATCH})
    union all
    (select seq, null from dispatch_taskstate
     where deadline <= now() and (status in ('pending', 'retry') or status = 'manual' and not effect_possible)
     order by deadline limit {_BATCH})
"""


async def sweep(lease: Lease) -> None:
    if not index.is_current:
        return
    if lease.may_reap:
        await database.fetch(_EVICT)
    while True:
        orphans = await database.fetch(_ORPHANS)
        overdue = await database.fetch(_OVERDUE, {"gap": PULSE_GAP})
        await _settle(orphans, orphaned=True)
        await _settle(overdue, orphaned=False)
        if max(len(orphans), len(overdue)) < _BATCH:
            return


async def _settle(rows: list[Any], orphaned: bool) -> None:
    if rows:
        found = await tasks.by_seq({seq for seq, _ in rows})
        await asyncio.gather(*(_settle_one(found[seq], number, orphaned) for seq, number in rows if seq in found))


async def _settle_one(task: Task, number: int | None, orphaned: bool) -> None:
    if number is None:
        await transitions.transact(task, lambda current: lifecycle.expire(current, clock.now()))
        return
    outcome = None

    def decide(current: Task) -> Change | None:
        nonlocal outcome
        attempt, now, outcome = current.attempts[number - 1], clock.now(), None
        if attempt.finished_at is None and attempt.expires_at is None and orphaned:
            outcome = WORKER_DIED
        elif attempt.expires_at is not None and attempt.expires_at <= now:
            outcome = NOT_COLLECTED if attempt.offered else NO_RECEIPT
        return attempts.settle(current, attempt, outcome, index, now) if outcome else None

    attempt = task.attempts[number - 1]
    if attempt.offered:  # first, so that the task is not offered straight back
        await standings.note(attempt.agent_id, attempt.capability, NOT_COLLECTED)
    await transitions.transact(task, decide)
    if outcome is NO_RECEIPT:
        await standings.note(attempt.agent_id, attempt.capability, NO_RECEIPT)
