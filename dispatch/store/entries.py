"""Audit entries that are written on the async connection."""

from msgspec import Struct

from dispatch.store import database
from dispatch.store.batching import Batcher


class Entry(Struct, omit_defaults=True, gc=False):
    action: str
    principal: str
    tenant: str | None = None
    capability: str | None = None
    task_seq: int | None = None
    task_id: str | None = None
    trace_id: str | None = None
    agent_id: str | None = None
    status: str | None = None
    outcome: str | None = None
    duration_ms: float | None = None
    fallback_path: list[str] | None = None
    summary: str | None = None
    detail: str | None = None


COLUMNS = ", ".join(Entry.__struct_fields__)
_INSERT = f"""
    insert into audit_entry ({COLUMNS})
    select {COLUMNS} from json_populate_recordset(null::audit_entry, %(entries)s)
"""


async def _write(entries: list[Entry]) -> list[None]:
    await database.fetch(_INSERT, {"entries": database.as_json(entries)})
    return [None] * len(entries)


# For what changes nothing else, such as a denial.
write = Batcher(_write)
