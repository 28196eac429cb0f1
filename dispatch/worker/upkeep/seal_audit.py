"""Seals new audit entries: within five seconds, and under load each second, so that no run is long."""

from audit import sealing

EVERY_SECONDS = 1
ONLY_IF = f"""
    select from (
        select id, at from audit_entry where id > coalesce((select max(last_id) from audit_seal), 0) order by id limit 1
    ) oldest where at < now() - interval '4 s' or id + {sealing.ENTRIES_PER_SEAL} < (select max(id) from audit_entry)
"""


def run() -> bool:
    return sealing.seal()
