"""Writes what routing remembers of agents: their recent record, and whom they have served."""

from collections import Counter
from typing import NamedTuple

import msgspec

from dispatch.rules import breaker
from dispatch.rules.breaker import CLEAN, Standing
from dispatch.rules.outcomes import Outcome
from dispatch.rules.scoring import FAMILIAR_AT
from dispatch.store import clock, database, locks
from dispatch.store.batching import Batcher
from dispatch.store.index import index

_READ = """
    select agent_id, capability, stored.standing
    from json_populate_recordset(null::dispatch_trackrecord, %(rows)s) join dispatch_trackrecord stored
    using (agent_id, capability)
"""
_WRITE = """
    with new as (
        select agent_id, capability, standing from json_populate_recordset(null::dispatch_trackrecord, %(rows)s)
    ), cleared as (
        delete from dispatch_trackrecord stored using new
        where (stored.agent_id, stored.capability) = (new.agent_id, new.capability) and new.standing is null
    )
    insert into dispatch_trackrecord (agent_id, capability, standing) select * from new where standing is not null
    on conflict (agent_id, capability) do update set standing = excluded.standing
"""
_BEFRIEND = """
    insert into dispatch_familiarity as known (agent_id, source, successes)
    select agent_id, source, successes from json_populate_recordset(null::dispatch_familiarity, %(rows)s)
    on conflict (agent_id, source) do update set successes = known.successes + excluded.successes
"""


class _Answer(NamedTuple):
    agent_id: str
    capability: str
    outcome: Outcome


_successes: Counter[tuple[str, str]] = Counter()
# What this process wrote and its index may not show yet: a success must still end such a streak.
_blemished: set[tuple[str, str]] = set()


def matters(agent_id: str, capability: str, outcome: Outcome) -> bool:
    """False for the usual case, a good answer on a clean record."""
    if outcome.kind not in ("succeeded", "accepted", "rejected"):
        return outcome.cause != "us"
    return index.standing(agent_id, capability) is not CLEAN or (agent_id, capability) in _blemished


async def note(agent_id: str, capability: str, outcome: Outcome) -> None:
    if matters(agent_id, capability, outcome):
        _blemished.add((agent_id, capability))
        await _answers(_Answer(agent_id, capability, outcome))


async def _fold(answers: list[_Answer]) -> list[None]:
    rows = {answer[:2]: {"agent_id": answer.agent_id, "capability": answer.capability} for answer in answers}
    async with database.transaction(locks.STANDINGS) as conn:
        stored = await database.fetch(_READ, {"rows": database.as_json(list(rows.values()))}, conn)
        standings = {row[:2]: msgspec.json.decode(row[2], type=Standing) for row in stored}
        now = clock.now()
        for answer in answers:
            standings[answer[:2]] = breaker.after(standings.get(answer[:2], CLEAN), answer.outcome, index.settings, now)
        for pair, standing in standings.items():
            if standing == CLEAN:
                _blemished.discard(pair)
            else:
                rows[pair]["standing"] = database.as_json(standing).decode()
        conn.queue(_WRITE, {"rows": database.as_json(list(rows.values()))})
    return [None] * len(answers)


_answers = Batcher(_fold)


def count_success(agent_id: str, source: str) -> None:
    if (known := index.familiarity.get(agent_id)) is None or known.get(source, 0) < FAMILIAR_AT:
        _successes[agent_id, source] += 1


async def flush_successes() -> None:
    if _successes:
        rows = [{"agent_id": pair[0], "source": pair[1], "successes": n} for pair, n in sorted(_successes.items())]
        _successes.clear()
        await database.fetch(_BEFRIEND, {"rows": database.as_json(rows)})
