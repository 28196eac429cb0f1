"""What a seal says about its entries, and how it is signed. The key derives from SECRET_KEY, not from the database."""

import json
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils.crypto import constant_time_compare, salted_hmac

from audit.models import Head, Seal

_CHAIN_LOCK = 0x61756469  # "audi"

# The binary form of a row does not depend on the session's time zone or number format, as its text would.
# Changing these columns would break every existing seal.
_CONTENTS = """
    WITH entry AS MATERIALIZED (
        SELECT id, at, principal, capability, action, tenant, record_send(ROW(
            id, at, action, principal, tenant, capability, task_seq, task_id, trace_id, agent_id,
            status, outcome, duration_ms, fallback_path, summary, detail
        )) AS content
        FROM audit_entry WHERE id > %s AND id <= %s ORDER BY id LIMIT %s
    )
    SELECT max(id) AS last_id, count(*) AS entries, min(at) AS oldest_at, max(at) AS newest_at,
           encode(sha256(string_agg(content, '' ORDER BY id)), 'hex') AS digest,
           ARRAY(
               SELECT DISTINCT term FROM (SELECT DISTINCT principal, capability, action, tenant FROM entry) kind,
               unnest(ARRAY[
                   'principal:' || principal, 'capability:' || capability, 'action:' || action, 'tenant:' || tenant,
                   'call:' || principal || '>' || capability
               ]) term WHERE term IS NOT NULL ORDER BY term
           ) AS terms
    FROM entry
"""


def describe(after_id: int, last_id: int, limit: int | None = None) -> Seal:
    """An unsigned seal over the entries that are in this range now."""
    with connection.cursor() as cursor:
        cursor.execute(_CONTENTS, [after_id, last_id, limit])
        found = dict(zip((column.name for column in cursor.description), cursor.fetchone(), strict=True))
    return Seal(after_id=after_id, **found)


def _signature(row: Seal | Head, secret: str | bytes) -> str:
    values: list[Any] = [getattr(row, field.name) for field in row._meta.fields if field.name != "signature"]
    message = json.dumps(values, default=datetime.isoformat)
    return salted_hmac(row._meta.label, message, secret=secret, algorithm="sha256").hexdigest()


def sign(row: Seal | Head) -> None:
    row.signature = _signature(row, settings.SECRET_KEY)


def is_genuine(row: Seal | Head) -> bool:
    secrets = (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    return any(constant_time_compare(row.signature, _signature(row, secret)) for secret in secrets)


def lock_head() -> Head:
    """The end of the chain, reserved until the caller's transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_CHAIN_LOCK])
    head, newest = Head.objects.first(), Seal.objects.last()
    if head and is_genuine(head) and (newest is None or newest.number <= head.number):
        return head
    if head is None and newest is None:
        return Head(id=1)
    # The head was tampered with. Sealing goes on, but skips a number: signing a new head must not erase the evidence.
    return Head(id=1, number=newest.number + 1, last_id=newest.last_id) if newest else Head(id=1, number=1)
