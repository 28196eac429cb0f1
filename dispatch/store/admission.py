"""Decides, under concurrency, which arrivals become tasks: repeated ids, business keys and budgets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from audit.recording import detail_text
from dispatch.rules import rates
from dispatch.rules.problems import Problem
from dispatch.rules.task import Task
from dispatch.store import arrivals, buckets, bus, clock, database, locks, tally, tasks
from dispatch.store.arrivals import Arrival
from dispatch.store.batching import Batcher
from dispatch.store.index import index
from dispatch.store.pipeline import Connection

_STANDING = """
    select (select true from dispatch_task where task_id = new.task_id), (
        select task.task_id from dispatch_task task
        where task.dedupe_digest = new.digest and task.task_id is distinct from new.replay_of and (
            select finished_at is null or task.created_at > new.after and (status = 'succeeded' or effect_possible)
            from dispatch_taskstate where seq = task.seq
        ) limit 1
    ), (select descendants from dispatch_family where root_task_id = new.root)
    from rows from (
        json_to_recordset(%(rows)s) as (task_id text, digest uuid, after timestamptz, replay_of text, root text)
    ) with ordinality new order by ordinality
"""
_COUNT_FAMILIES = """
    insert into dispatch_family select key, value::int from json_each_text(%(families)s)
    on conflict (root_task_id) do update set descendants = excluded.descendants
"""


class Admitted(NamedTuple):
    task: Task
    created: bool


class _IdRace(Exception):
    """Another process stored one of the ids between our look and our insert."""


async def _admit_each(batch: list[Arrival]) -> list[Admitted | Exception]:
    guards = [name for arrival in batch for name in _guards(arrival)]
    if guards:
        verdicts = await _insert_guarded(batch, guards)
    else:
        async with database.connection("intake") as conn:
            verdicts = await arrivals.insert(batch, conn)
    repeats = {arrival.task_id for arrival, verdict in zip(batch, verdicts, strict=True) if verdict is None}
    answers: list[Admitted | Exception] = []
    bus.publish("work")
    found = await tasks.by_id(repeats) if repeats else {}
    for arrival, verdict in zip(batch, verdicts, strict=True):
        if isinstance(verdict, int):
            _count(arrival)
            answers.append(Admitted(arrival.stored_as(verdict), True))
        else:
            answers.append(verdict or repeat_of(found.get(arrival.task_id), arrival.principal, arrival.fingerprint))
    return answers


admit = Batcher(_admit_each, gap_seconds=0.002)


def repeat_of(first: tasks.Found | None, principal: str, fingerprint: str) -> Admitted | Problem:
    if first is None or (first.principal, first.fingerprint) != (principal, fingerprint):
        return Problem("task_id_conflict", "`task_id` already belongs to a different request; use a new UUID.")
    tally.add("duplicates", first.task.request.target_capability)
    return Admitted(first.task, False)


def _count(arrival: Arrival) -> None:
    tally.add("submitted", arrival.target_capability)
    tally.add("calls", arrival.target_capability, arrival.source)
    if arrival.status == "manual":
        tally.add("parked", arrival.target_capability, arrival.reason or "")


def _guards(arrival: Arrival) -> list[str]:
    names = arrival.dedupe_digest, arrival.root_task_id, arrival.submit_limit and arrival.principal
    return [name for name in names if name]


async def _insert_guarded(batch: list[Arrival], guards: list[str]) -> Sequence[int | Problem | None]:
    while True:
        try:
            async with database.transaction(*map(locks.intake, guards), step="intake") as conn:
                verdicts = await _judge(batch, conn)
                rows = [verdict for verdict in verdicts if isinstance(verdict, Arrival)]
                seqs = dict(zip((row.task_id for row in rows), await arrivals.insert(rows, conn), strict=True))
                if None in seqs.values():
                    raise _IdRace
        except _IdRace:
            continue
        return [
            (None if verdict.alias_of else seqs[verdict.task_id]) if isinstance(verdict, Arrival) else verdict
            for verdict in verdicts
        ]


async def _judge(batch: list[Arrival], conn: Connection) -> list[Arrival | Problem | None]:
    """For each: the row to store (perhaps as an alias), a refusal, or None if its id is taken."""
    keys = [
        {"task_id": new.task_id, "digest": new.dedupe_digest, "after": new.dedupe_after}
        | {"replay_of": new.replay_of, "root": new.root_task_id}
        for new in batch
    ]
    standing = await database.fetch(_STANDING, {"rows": database.as_json(keys)}, conn)
    now = clock.now()
    tokens = await buckets.read(
        conn, "submit", {new.principal: new.submit_limit for new in batch if new.submit_limit}, now
    )
    ids: set[str] = set()
    holders: dict[str | None, str] = {}
    families: dict[str, int] = {}
    verdicts: list[Arrival | Problem | None] = []
    for new, (taken, holder, descendants) in zip(batch, standing, strict=True):
        verdict: Arrival | Problem | None = new
        root = new.root_task_id
        if taken or new.task_id in ids:
            verdict = None
        elif new.submit_limit and tokens[new.principal] < 1:
            pause = math.ceil(rates.seconds_until_next(tokens[new.principal], new.submit_limit))
            limit = f"`{new.principal}` may submit {new.submit_limit.qps:g} tasks a second"
            verdict = Problem("rate_limited", f"{limit}; try again in {pause} s.", retry_after=pause)
        elif holder := holder or holders.get(new.dedupe_digest):
            verdict = replace(new, alias_of=holder, payload="{}", context=None, metadata=None, dedupe_digest=None)
            verdict.detail = detail_text({"first_task_id": holder})
        elif root and families.setdefault(root, descendants or 0) >= index.settings.max_descendants:
            limit = f"Root task `{root}` already has {index.settings.max_descendants} descendants"
            verdict = Problem("storm_budget_exceeded", f"{limit}; look for a loop, or raise `max_descendants`.")
        else:
            if root:
                families[root] += 1
            if new.dedupe_digest:
                holders[new.dedupe_digest] = new.task_id
        if isinstance(verdict, Arrival):
            ids.add(new.task_id)
            if new.submit_limit:
                tokens[new.principal] -= 1
        verdicts.append(verdict)
    buckets.write(conn, "submit", tokens, now)
    if families:
        conn.queue(_COUNT_FAMILIES, {"families": database.as_json(families)})
    return verdicts
