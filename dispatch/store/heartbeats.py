"""Agents' signs of life, and our own."""

from typing import NamedTuple

from dispatch.store import database
from dispatch.store.batching import Batcher
from dispatch.store.index import PULSE_GAP, index

KEPT_BEATS = 60
PULSE_SECONDS = 1

_BEAT = f"""
    update dispatch_instance instance
    set last_beat_at = now(), excused_at = null, load_level = coalesce(beat.load_level, instance.load_level),
        recent_beats = recent_beats[greatest(cardinality(recent_beats) - {KEPT_BEATS - 2}, 1):] || now()
    from json_to_recordset(%(rows)s) as beat(agent_id text, instance_id text, load_level float8)
    where (instance.agent_id, instance.instance_id) = (beat.agent_id, beat.instance_id)
    returning beat.agent_id, beat.instance_id
"""
# After a gap in our own pulse, every agent that was alive before it starts its count again.
_PULSE = """
    with last as (
        select at, coalesce(at < now() - %(gap)s, false) as gap from dispatch_pulse where id = 1 for update
    ), excused as (
        update dispatch_instance instance set excused_at = now()
        from dispatch_agent agent, last
        where (select gap from last) and agent.agent_id = instance.agent_id
          and coalesce(excused_at, last_beat_at) + %(missed)s * heartbeat_interval * interval '1 s' > last.at
    )
    update dispatch_pulse set at = now(), resumed_at = case when last.gap then now() else resumed_at end
    from last where id = 1
"""
_CLAIMING = """
    update dispatch_agent set claiming_until = greatest(claiming_until, now() + %(seconds)s * interval '1 s')
    where agent_id = %(agent_id)s
"""


class Beat(NamedTuple):
    agent_id: str
    instance_id: str
    load_level: float | None


async def _record(beats: list[Beat]) -> list[bool]:
    latest = {beat[:2]: beat._asdict() for beat in beats}
    known = set(await database.fetch(_BEAT, {"rows": database.as_json([latest[key] for key in sorted(latest)])}))
    return [beat[:2] in known for beat in beats]


# Answers False for an instance that is not registered.
record = Batcher(_record)


async def pulse() -> None:
    await database.fetch(_PULSE, {"gap": PULSE_GAP, "missed": index.settings.dead_after_missed})


async def mark_claiming(agent_id: str, seconds: float) -> None:
    await database.fetch(_CLAIMING, {"agent_id": agent_id, "seconds": float(seconds)})
