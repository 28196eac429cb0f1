"""Reading the waiting work and the taken slots."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.json import decode

from dispatch.rules import lanes
from dispatch.rules.lanes import Lane
from dispatch.rules.offers import Load
from dispatch.store import database, mirror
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
_SURVEY = f"""
    with recursive {LANES}
    select
        (select coalesce(json_agg(json_build_array(route, head.seqs, head.sizes)), '[]')::text from lanes, lateral (
            select array_agg(seq) as seqs, array_agg(size) as sizes from (
                select seq, size from dispatch_ready where due_at is null and lane = lanes.lane order by lane, seq
                limit coalesce((%(depths)s::jsonb ->> lanes.lane::text)::int, %(depth)s::int)
            ) first
        ) head),
        (select coalesce(json_agg(json_build_array(agent_id, capability, count)), '[]')::text from ({_OTHERS_SLOTS}) n),
        (select min(due_at) from dispatch_ready where due_at is not null),
        exists(select {mirror.UNSEEN} and kind not in ('instance', 'familiarity'))
"""
_ANY_DUE = """
    select (select lane from dispatch_ready where due_at is null order by lane, seq limit 1) is not null
        or coalesce((select min(due_at) from dispatch_ready where due_at is not null) < now() + interval '2 s', false)
"""
_PROMOTE = """
    update dispatch_ready set due_at = null where seq = any(array(
        select seq from dispatch_ready where due_at <= %(now)s order by due_at limit 1000 for update skip locked
    ))
"""
_WAITING_SINCE = """
    select seq from (
        select seq, since from dispatch_ready where due_at is null and lane = %(lane)s::bigint order by lane, seq
        limit 2000
    ) first where since <= %(since)s limit 200
"""


class Survey(NamedTuple):
    heads: dict[Lane, list[tuple[int, int]]]  # the first tasks of each lane: seq and size
    others: list[tuple[str, str, int]]  # slots that this worker does not hold
    next_due_at: datetime | None
    index_is_behind: bool


async def survey(conn: Connection, worker_id: int, depth: int, depths: Mapping[Lane, int]) -> Survey:
    """Looks `depth` tasks into each lane, or as far as `depths` says."""
    params = {
        "worker": worker_id,
        "depth": depth,
        "depths": database.as_json({lanes.stored_lane(lane)[0]: own for lane, own in depths.items()}),
        "snapshot": index.mirror.snapshot,
    }
    ((heads, others, next_due_at, behind),) = await database.fetch(_SURVEY, params, conn)
    return Survey(
        {lanes.read_lane(route): list(zip(seqs, sizes, strict=True)) for route, seqs, sizes in decode(heads)},
        decode(others),
        next_due_at,
        behind or params["snapshot"] is None,
    )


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
