"""Reading the waiting work and the taken slots."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.json import decode

from dispatch.rules import lanes
from dispatch.rules.lanes import Lane
from dispatch.rules.offers import Load
from dispatch.rules.task import Task
from dispatch.store import database, mirror, tasks
from dispatch.store.index import index
from dispatch.store.pipeline import Connection

# One index probe for each lane, however long it is.
LANES = """
    lanes as (
        (select lane, route from dispatch_ready where due_at is null order by lane, seq limit 1)
        union all
        select next.* from lanes, lateral (
            select lane, route from dispatch_ready where due_at is null and lane > lanes.lane order by lane, seq limit 1
        ) next
    )
"""
# Two ranges, so that the index skips the worker's own slots, which it counts in memory.
_OTHERS_SLOTS = """
    select agent_id, capability, count(*) from (
        select agent_id, capability from dispatch_slot where worker_id < %(worker)s::bigint
        union all select agent_id, capability from dispatch_slot where worker_id > %(worker)s::bigint
    ) slots group by 1, 2
"""
# Not `min`, which Postgres 15 plans on an empty table as a scan of them all.
_NEXT_DUE = "(select due_at from dispatch_ready where due_at is not null order by due_at limit 1)"
_CIRCUMSTANCES = f"""
    select
        (select coalesce(json_agg(json_build_array(agent_id, capability, count)), '[]')::text from ({_OTHERS_SLOTS}) n),
        {_NEXT_DUE},
        exists(select {mirror.UNSEEN} and kind not in ('instance', 'familiarity'))
"""
# With a plain `=` the primary key would give this order too, and is chosen once one lane holds most tasks.
_HEADS = f"""
    with recursive {LANES}
    select route, head.seqs, head.sizes from lanes, lateral (
        select array_agg(seq) as seqs, array_agg(size) as sizes from (
            select seq, size from dispatch_ready where due_at is null and lane = any(array[lanes.lane])
            order by lane, seq limit coalesce((%(depths)s::jsonb ->> lanes.lane::text)::int, %(depth)s::int)
        ) first
    ) head
"""
FEW = 32
# One row too many, or the nulls of a large task, show that this is not all.
_FEW_TASKS = f"""
    select {tasks.COLUMNS}
    from (select seq, size from dispatch_ready where due_at is null order by lane, seq limit {FEW + 1}) ready
    left join lateral (select * from dispatch_task where seq = ready.seq and size < 16384 offset 0) task on true,
    lateral (select * from dispatch_taskstate where seq = ready.seq offset 0) state
"""
_ANY_DUE = f"""
    select (select lane from dispatch_ready where due_at is null order by lane, seq limit 1) is not null
        or coalesce({_NEXT_DUE} < now() + interval '2 s', false)
"""
_PROMOTE = """
    update dispatch_ready set due_at = null where seq = any(array(
        select seq from dispatch_ready where due_at <= %(now)s order by due_at limit 1000 for update skip locked
    ))
"""
_WAITING_SINCE = """
    select seq from (
        select seq, since from dispatch_ready where due_at is null and lane = any(array[%(lane)s::bigint])
        order by lane, seq limit 2000
    ) first where since <= %(since)s limit 200
"""


Heads = dict[Lane, list[tuple[int, int]]]  # the first tasks of each lane: seq and size


class Survey(NamedTuple):
    heads: Heads
    tasks: dict[int, Task]  # those of `heads`, or none
    others: list[tuple[str, str, int]]  # slots that this worker does not hold
    next_due_at: datetime | None
    index_is_behind: bool


async def survey(conn: Connection, worker_id: int, depth: int, depths: Mapping[Lane, int], expect_few: bool) -> Survey:
    """Looks `depth` tasks into each lane, or as far as `depths` says. A few are read whole, to save a round trip."""
    snapshot, few = index.mirror.snapshot, dict[int, Task]()
    if expect_few:
        rows = conn.queue(_FEW_TASKS)
    else:
        own_depths = database.as_json({lanes.stored_lane(lane)[0]: own for lane, own in depths.items()})
        rows = conn.queue(_HEADS, {"depth": depth, "depths": own_depths})
    # Second, so that a pause or a refusal that was committed before one of these tasks is seen with it.
    ((others, next_due_at, behind),) = await database.fetch(
        _CIRCUMSTANCES, {"worker": worker_id, "snapshot": snapshot}, conn
    )
    if not expect_few:
        heads = {lanes.read_lane(route): list(zip(seqs, sizes, strict=True)) for route, seqs, sizes in rows}
    elif len(rows) <= FEW and all(row[0] is not None for row in rows):
        heads = _as_heads(few := tasks.from_rows(rows))
    else:
        return await survey(conn, worker_id, depth, depths, expect_few=False)
    return Survey(heads, few, decode(others), next_due_at, behind or snapshot is None)


def _as_heads(few: dict[int, Task]) -> Heads:
    heads: Heads = {}
    for seq, task in few.items():
        heads.setdefault(lanes.lane_of(task.request, task.state), []).append((seq, task.request.size))
    return heads


async def any_due() -> bool:
    """Whether a task is due, or will be before the next look."""
    return bool((await database.fetch(_ANY_DUE))[0][0])


async def promote(now: datetime) -> None:
    """Moves tasks whose time has come into their lanes."""
    await database.fetch(_PROMOTE, {"now": now})


async def waiting_lanes() -> list[Lane]:
    rows = await database.fetch(f"with recursive {LANES} select route from lanes")
    return [lanes.read_lane(route) for (route,) in rows]


async def waiting_since(lane: Lane, since: datetime) -> list[int]:
    rows = await database.fetch(_WAITING_SINCE, {"lane": lanes.stored_lane(lane)[0], "since": since})
    return [seq for (seq,) in rows]


async def current_load() -> Load:
    return Load(await database.fetch(_OTHERS_SLOTS, {"worker": -1}))
