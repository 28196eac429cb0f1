import hashlib

from django.db import connection

from audit import chain
from audit.recording import record

ROWS = """
    SELECT record_send(ROW(
        id, at, action, principal, tenant, capability, task_seq, task_id, trace_id, agent_id,
        status, outcome, duration_ms, fallback_path, summary, detail
    )) FROM audit_entry ORDER BY id
"""


def test_a_digest_covers_entries_in_id_order_whatever_the_query_plan(fresh_db):
    for letter in "dbcadbca":
        record(f"action.{letter}", letter)
    with connection.cursor() as cursor:
        cursor.execute(ROWS)
        expected = hashlib.sha256(b"".join(row for (row,) in cursor)).hexdigest()

    assert chain.describe(0, 1000).digest == expected
