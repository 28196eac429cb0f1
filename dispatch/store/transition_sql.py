"""The statement that writes transitions.

Each parameter is a JSON array of rows. Under a race, Postgres checks the revision again on the newer row.
"""

import functools

from dispatch.rules.task import Attempt, State
from dispatch.store import entries

_ENDING = ("expires_at", "finished_at", "outcome", "agent_status", "error", "reference", "evidence")
ANSWER = ("seq", "number", *_ENDING)


def _rows(name: str, table: str) -> str:
    return f"json_populate_recordset(null::{table}, %({name})s) new"


def _won(seq: str = "seq") -> str:
    return f"(new.{seq} in (select seq from won)) is true"  # a hash lookup, where a bare `in` would be a join


def _insert(name: str, table: str, columns: str, seq: str = "seq") -> str:
    return f"insert into {table} ({columns}) select {columns} from {_rows(name, table)} where {_won(seq)}"


def _set(columns: tuple[str, ...]) -> str:
    return "set " + ", ".join(f"{column} = new.{column}" for column in columns)


# With `=`, a plan that was made while the table was tiny would go on reading its whole index.
_SAME_TASK = "was.seq between new.seq and new.seq"
_SAME_ATTEMPT = f"{_SAME_TASK} and was.number = new.number"

_PARTS = {
    "states": f"""won as (
        update dispatch_taskstate was {_set(State.__struct_fields__[1:])} from {_rows("states", "dispatch_taskstate")}
        where {_SAME_TASK} and was.revision + 1 = new.revision returning was.seq, was.status
    )""",
    "dequeued": """dequeued as (
        delete from dispatch_ready where seq = any(array(select seq from won where status not in ('pending', 'retry')))
    )""",
    "ready": f"""queued as (
        {_insert("ready", "dispatch_ready", "seq, lane, route, size, since, due_at")} on conflict (seq) do update
        set lane = excluded.lane, route = excluded.route, since = excluded.since, due_at = excluded.due_at
    )""",
    "started": f"""started as (
        {_insert("started", "dispatch_attempt", ", ".join(Attempt.__struct_fields__))}
        returning seq, number, agent_id, capability, expires_at
    ), taken as (
        insert into dispatch_slot (seq, number, agent_id, capability, worker_id, expires_at, offered)
        select seq, number, agent_id, capability, case when expires_at is null then %(worker)s::bigint else 0 end,
               expires_at, expires_at is not null
        from started
    )""",
    "answered": f"""answered as (
        update dispatch_attempt was {_set(_ENDING)} from {_rows("answered", "dispatch_attempt")}
        where {_SAME_ATTEMPT} and {_won()} returning was.seq, was.number, was.finished_at, was.expires_at, was.reference
    )""",
    "freed": f"""freed as (
        delete from dispatch_slot was using answered new where {_SAME_ATTEMPT} and new.finished_at is not null
    )""",
    "accepted": f"""accepted as (
        update dispatch_slot was {_set(("expires_at", "reference"))}, worker_id = 0, offered = false
        from answered new where {_SAME_ATTEMPT} and new.finished_at is null
    )""",
    "edits": f"""edited as (
        update dispatch_task was set payload = new.payload from {_rows("edits", "dispatch_task")}
        where {_SAME_TASK} and {_won()}
    )""",
    "entries": f"audited as ({_insert('entries', 'audit_entry', entries.COLUMNS, 'task_seq')})",
}
ALL_PARTS = frozenset(_PARTS)


@functools.cache
def statement(parts: frozenset[str]) -> str:
    """Only the parts that have rows: Postgres would open the tables and indexes of the others for nothing."""
    return f"with {', '.join(sql for name, sql in _PARTS.items() if name in parts)} select seq from won"
