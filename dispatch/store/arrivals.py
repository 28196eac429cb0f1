"""Storing new tasks, many to a commit."""

from datetime import datetime

from msgspec.structs import replace

from dispatch.rules.policy import RateLimit
from dispatch.rules.task import Request, State, Task
from dispatch.store import database
from dispatch.store.pipeline import Connection


class Arrival(Request, kw_only=True, omit_defaults=True, gc=False):
    """A checked request, with what storing it takes."""

    fingerprint: str
    summary: str
    status: str
    lane: int | None = None
    route: str = ""
    bytes: int = 0
    reason: str | None = None
    due_at: datetime | None = None
    deadline: datetime | None = None
    dedupe_digest: str | None = None
    dedupe_after: datetime | None = None  # a finished task from before this no longer holds the key
    alias_of: str | None = None
    blobs: list[str] = []
    submit_limit: RateLimit | None = None
    actor: str | None = None  # the operator, for a replay
    detail: str | None = None

    def stored_as(self, seq: int) -> Task:
        since = self.due_at if self.due_at and self.status == "pending" else self.created_at
        state = State(seq, 0, self.status, self.target_capability, since, 0, 0, 0, False, False, False, [], [])
        state.reason, state.version, state.due_at, state.deadline = (
            self.reason,
            self.target_version,
            self.due_at,
            self.deadline,
        )
        state.has_context = self.context is not None
        return Task(self, state, [])


_LISTS = ("skills", "path")
_PLAIN = ", ".join(
    [*(name for name in Request.__struct_fields__ if name not in _LISTS), "fingerprint", "dedupe_digest", "alias_of"]
)
_INSERT = f"""
    with arrived as (
        select nextval('dispatch_task_seq_seq') as seq, *
        from rows from (string_to_table(%(payloads)s collate "C", chr(1)), json_to_recordset(%(rows)s) as (
            task_id text, principal text, source text, target_capability text, priority smallint,
            trace_id text, depth int, created_at timestamptz, tenant text, context text, metadata text, skills text[],
            path text[], run_at timestamptz, business_key text, parent_task_id text, root_task_id text, replay_of text,
            fingerprint uuid, summary text, status text, lane bigint, route text, bytes int, reason text,
            target_version text, due_at timestamptz, deadline timestamptz, dedupe_digest uuid, alias_of text,
            blobs text[], actor text, detail text
        )) with ordinality sent(payload)
    ), stored as (
        -- In one order, so that two batches with the same ids cannot deadlock.
        insert into dispatch_task (seq, {_PLAIN}, skills, path)
        select seq, {_PLAIN}, coalesce(skills, '{{}}'), coalesce(path, '{{}}')
        from arrived order by task_id collate "C", seq
        on conflict (task_id) do nothing returning seq
    ), new as (
        select seq, ordinality, task_id, principal, tenant, target_capability, trace_id, summary, status, reason,
               target_version, due_at, deadline, lane, route, bytes, alias_of, blobs, actor, detail,
               context is not null as has_context,
               case when status = 'pending' then coalesce(due_at, created_at) else created_at end as since
        from arrived where (seq in (select seq from stored)) is true
    ), states as (
        insert into dispatch_taskstate
            (seq, status, reason, capability, version, since, due_at, deadline, has_context, tried, fallback_path)
        select seq, status, reason, target_capability, target_version, since, due_at, deadline, has_context,
               '{{}}', '{{}}'
        from new where alias_of is null
    ), queued as (
        insert into dispatch_ready (seq, lane, route, size, since, due_at)
        select seq, lane, route, bytes, since, due_at from new where alias_of is null and status = 'pending'
    ), granted as (
        insert into dispatch_blobgrant (blob_id, seq)
        select unnest(blobs), seq from new where alias_of is null and blobs is not null
    ), audited as (
        insert into audit_entry
            (action, principal, tenant, capability, task_seq, task_id, trace_id, status, summary, detail)
        select case when alias_of is null then 'task.accepted' else 'task.duplicate' end, coalesce(actor, principal),
               tenant, target_capability, case when alias_of is null then seq end, task_id, trace_id,
               case when alias_of is null then status end, summary, detail
        from new
    )
    select ordinality, seq from new
"""


async def insert(arrivals: list[Arrival], conn: Connection) -> list[int | None]:
    """The `seq` of each, or None where the `task_id` was taken."""
    # Postgres would parse a payload twice if it were inside the JSON. No JSON text holds the separator.
    rows = database.as_json([replace(arrival, payload="") for arrival in arrivals])
    payloads = "\x01".join([arrival.payload for arrival in arrivals]).encode()
    stored = dict(await database.fetch(_INSERT, {"rows": rows, "payloads": payloads}, conn))
    return [stored.get(position) for position in range(1, len(arrivals) + 1)]
