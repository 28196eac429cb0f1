"""The statement that writes transitions.

Each parameter is a JSON object of rows by `seq`, and no table is joined: a join that was planned while a table was
tiny would go on scanning it whole. Under a race, Postgres checks the revision again on the newer row.
"""

import functools

from dispatch.rules.task import Attempt, State
from dispatch.store import entries

_STATE = ", ".join(State.__struct_fields__[1:])
_ATTEMPT = ", ".join(Attempt.__struct_fields__)
_ENDING = "expires_at, finished_at, outcome, agent_status, error, reference, evidence"


def _winners(rows: str) -> str:
    return f"select seq from won where %({rows})s::jsonb ? seq::text"


def _row(rows: str, table: str, seq: str) -> str:
    return f"jsonb_populate_record(null::{table}, %({rows})s::jsonb -> {seq}::text)"


def _new_rows(rows: str, table: str, columns: str) -> str:
    source = f"({_winners(rows)}) winner(key), {_row(rows, table, 'key')}"
    return f"insert into {table} ({columns}) select {columns} from {source}"


def _slots(rows: str) -> str:
    return f"seq = any(array({_winners(rows)})) and number = (%({rows})s::jsonb -> seq::text)::int"


_PARTS = {
    "states": f"""won as (
        update dispatch_taskstate was
        set ({_STATE}) = (select {_STATE} from {_row("states", "dispatch_taskstate", "was.seq")})
        where seq = any(%(seqs)s::bigint[]) and revision + 1 = (%(states)s::jsonb -> seq::text -> 'revision')::int
        returning seq
    )""",
    "dequeued": f"dequeued as (delete from dispatch_ready where seq = any(array({_winners('dequeued')})))",
    "ready": f"""queued as (
        {_new_rows("ready", "dispatch_ready", "seq, lane, route, size, since, due_at")} on conflict (seq) do update
        set lane = excluded.lane, route = excluded.route, since = excluded.since, due_at = excluded.due_at
    )""",
    "started": f"""started as (
        {_new_rows("started", "dispatch_attempt", _ATTEMPT)} returning seq, number, agent_id, capability, expires_at
    ), taken as (
        insert into dispatch_slot (seq, number, agent_id, capability, worker_id, expires_at, offered)
        select seq, number, agent_id, capability, case when expires_at is null then %(worker)s::bigint else 0 end,
               expires_at, expires_at is not null
        from started
    )""",
    "answered": f"""answered as (
        update dispatch_attempt was
        set ({_ENDING}) = (select {_ENDING} from {_row("answered", "dispatch_attempt", "was.seq")})
        where seq = any(array({_winners("answered")})) and number = (%(answered)s::jsonb -> seq::text -> 'number')::int
    )""",
    "freed": f"freed as (delete from dispatch_slot where {_slots('freed')})",
    "accepted": f"""accepted as (
        update dispatch_slot was set worker_id = 0, offered = false,
            (expires_at, reference) =
            (select expires_at, reference from {_row("answered", "dispatch_attempt", "was.seq")})
        where {_slots("accepted")}
    )""",
    "edits": f"""edited as (
        update dispatch_task set payload = %(edits)s::jsonb ->> seq::text where seq = any(array({_winners("edits")}))
    )""",
    "entries": f"audited as ({_new_rows('entries', 'audit_entry', entries.COLUMNS)})",
}
ALL_PARTS = frozenset(_PARTS)


@functools.cache
def statement(parts: frozenset[str]) -> str:
    """Only the parts that have rows: Postgres would open the tables and indexes of the others for nothing."""
    return f"with {', '.join(sql for name, sql in _PARTS.items() if name in parts)} select seq from won"
