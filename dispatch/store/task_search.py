"""Finds tasks by any mix of filters, in steps whose cost does not depend on how many are stored.

Every filter has an index that lists its tasks by `seq`, but no mix has. So a step reads the next few entries of each
index, takes the list that reaches farthest, and checks those tasks against the other filters.
"""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from dispatch.rules.task import QUEUE_REASONS
from dispatch.store import task_times
from dispatch.store.database import as_array
from dispatch.store.planning import in_index_order

_LONGEST_STEP = 2000
_LAST_SEQ = 2**63 - 1
# OFFSET 0 keeps each look-up on its primary key, whatever the planner believes about the filters.
_LOOK_UP = ", lateral (select * from {table} where seq = candidate.seq offset 0) {alias}"
_TABLES = {"state": "dispatch_taskstate", "task": "dispatch_task"}


class Range(NamedTuple):
    """The entries of one index for one filter. `where` selects a partial index, or gives a second key."""

    table: str
    column: str
    parameter: str
    where: str = "true"

    def first(self, direction: str) -> str:
        # With a plain `=` the primary key would give this order too, and might be walked from end to end.
        return f"""(
            select seq from {self.table}
            where {self.column} = any(array[%({self.parameter})s]) and {self.where} and seq between %(low)s and %(high)s
            order by {self.column} {direction}, seq {direction} limit %(step)s
        )"""


_RANGES = {
    "state.status": [Range("dispatch_taskstate", "status", "status")],
    "state.reason": [Range("dispatch_taskstate", "reason", "reason", "reason is not null")],
    "state.agent_id": [
        Range("dispatch_taskstate", "agent_id", "agent_id", "agent_id is not null and status <> 'running'"),
        Range("dispatch_slot", "agent_id", "agent_id"),
    ],
    "task.source": [
        Range("dispatch_task", "source", "source", "not (source = principal)"),
        Range("dispatch_task", "principal", "source"),
    ],
    **{
        f"task.{column}": [Range("dispatch_task", column, column)]
        for column in ("target_capability", "principal", "trace_id", "business_key")
    },
}


class Found(NamedTuple):
    seqs: list[int]
    next: int | None  # the cursor; with a page that is not full, the search ran out of time there


@dataclass(frozen=True)
class Search:
    equal: dict[str, str]  # by the keys of `_RANGES`, and `state.capability` within the operator queue
    since: datetime | None = None
    until: datetime | None = None

    def where(self) -> tuple[str, dict[str, Any]]:
        """The condition on the tables `state` and `task`, and its parameters."""
        values: dict[str, Any] = {column.partition(".")[2]: value for column, value in self.equal.items()}
        conditions = [f"{column} = %({name})s" for column, name in zip(self.equal, values, strict=True)]
        if self.since:
            conditions.append("task.created_at >= %(since)s")
        if self.until:
            conditions.append("task.created_at < %(until)s")
        return " and ".join(conditions) or "true", values | {"since": self.since, "until": self.until}

    def find(self, cursor: int | None, limit: int, seconds: float, oldest_first: bool = False) -> Found:
        give_up_at = time.monotonic() + seconds
        low = task_times.first_since(self.since) if self.since else 0
        high = task_times.last_before(self.until) if self.until else _LAST_SEQ
        seqs, step = list[int](), min(limit + 1, _LONGEST_STEP)
        while True:
            if cursor is not None:
                low, high = (max(low, cursor + 1), high) if oldest_first else (low, min(high, cursor - 1))
            candidates = self._candidates(low, high, step, oldest_first)
            seqs += self._matches(candidates, limit + 1 - len(seqs))
            if len(seqs) > limit:
                return Found(seqs[:limit], seqs[limit - 1])
            if len(candidates) < step:
                return Found(seqs, None)
            if step == _LONGEST_STEP and time.monotonic() > give_up_at:
                return Found(seqs, candidates[-1])
            cursor, step = candidates[-1], min(step * 8, _LONGEST_STEP)

    def _candidates(self, low: int, high: int, step: int, oldest_first: bool) -> list[int]:
        direction = "asc" if oldest_first else "desc"
        sources = [" union ".join(part.first(direction) for part in self._ranges(column)) for column in self.equal]
        everything = "select seq from dispatch_taskstate where seq between %(low)s and %(high)s"
        lists = ", ".join(
            f"array(select seq from ({source}) entries order by seq {direction} limit %(step)s)"
            for source in sources or [everything]
        )
        found: list[list[int]] = _one_row(f"select {lists}", self.where()[1] | {"low": low, "high": high, "step": step})
        if len(shortest := min(found, key=len)) < step:
            return shortest
        return (max if oldest_first else min)(found, key=lambda seqs: seqs[-1])

    def _ranges(self, column: str) -> list[Range]:
        if column != "state.capability":
            return _RANGES[column]
        return [
            Range("dispatch_taskstate", "capability", "capability", f"status = 'manual' and reason = '{reason}'")
            for reason in QUEUE_REASONS
            if self.equal.get("state.reason") not in set(QUEUE_REASONS) - {reason}
        ]

    def _matches(self, candidates: list[int], limit: int) -> list[int]:
        where, values = self.where()
        # The state is always looked up, because a duplicate has none.
        aliases = ("state", "task") if "task." in where else ("state",)
        look_ups = "".join(_LOOK_UP.format(table=_TABLES[alias], alias=alias) for alias in aliases)
        statement = f"""
            select array(
                select candidate.seq from unnest(%(seqs)s::bigint[]) with ordinality candidate(seq, place) {look_ups}
                where {where} order by place limit %(limit)s
            )
        """
        seqs: list[int] = _one_row(statement, values | {"seqs": as_array(candidates), "limit": limit})[0]
        return seqs


def _one_row(statement: str, values: dict[str, Any]) -> Any:
    with in_index_order() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone()
