"""Counters for charts, metrics and alerts. Each process adds its own once a second; a killed one loses that second.

metric              subject      detail
submitted           capability
calls               capability   source
duplicates          capability
unknown_capability  the name
chain_refused       capability   problem code
finished            capability   succeeded, failed or cancelled
parked              capability   reason
attempts            capability   outcome
agent_attempts      agent        outcome
retries             capability
fallbacks           capability (the one left)
soft_timeouts       capability
latency             capability   upper bound of the bucket in ms, or "inf"; from due to succeeded, not cumulative
latency_ms          capability   (the sum)
index               ""           hit or miss
"""

import bisect
from collections import defaultdict

from dispatch.store import clock, database

ALL_TIME, EVERYTHING = 0, ""
SUBJECT_SPANS = (60, ALL_TIME)
SYSTEM_SPANS = (10, 300, ALL_TIME)  # under the subject EVERYTHING
LATENCY_BOUNDS_MS = (2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000, 3_600_000)
_BUCKETS = (*map(str, LATENCY_BOUNDS_MS), "inf")

_ADD = """
    insert into dispatch_tally as tally (span, metric, at, subject, detail, value)
    select span, metric, to_timestamp(at), subject, detail, value
    from json_to_recordset(%(rows)s) as r(span int, metric text, at float8, subject text, detail text, value float8)
    on conflict (span, metric, at, subject, detail) do update set value = tally.value + excluded.value
"""
_counts: dict[tuple[str, str, str], float] = defaultdict(float)


def add(metric: str, subject: str = EVERYTHING, detail: str = "", amount: float = 1) -> None:
    _counts[metric, subject, detail] += amount


def add_latency(capability: str, milliseconds: float) -> None:
    _counts["latency", capability, _BUCKETS[bisect.bisect_left(LATENCY_BOUNDS_MS, milliseconds)]] += 1
    _counts["latency_ms", capability, ""] += milliseconds


async def flush() -> None:
    global _counts
    if not _counts:
        return
    async with database.connection() as conn:
        counts, _counts = _counts, defaultdict(float)
        sums: dict[tuple[int, str, str, str], float] = defaultdict(float)
        for (metric, subject, detail), amount in counts.items():
            for span in SYSTEM_SPANS:
                sums[span, metric, EVERYTHING, detail] += amount
            # Callers can invent names without end, so those are not kept for all time.
            for span in SUBJECT_SPANS[: 1 if metric == "unknown_capability" else None] if subject else ():
                sums[span, metric, subject, detail] += amount
        now = int(clock.now().timestamp())
        rows = [
            {"span": span, "metric": metric, "at": span and now - now % span, "subject": subject}
            | {"detail": detail, "value": value}
            for (span, metric, subject, detail), value in sorted(sums.items())  # one order, so no deadlock
        ]
        await database.fetch(_ADD, {"rows": database.as_json(rows)}, conn)
