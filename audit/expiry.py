"""Retention: the one way by which entries leave the log. Their seals stay."""

from datetime import UTC, datetime
from itertools import takewhile

from django.db import connection, transaction

from audit import chain
from audit.models import Entry, Seal
from audit.sealing import ENTRIES_PER_SEAL

_SEALS_PER_BATCH = 500


def _oldest_expired_seals(cutoff: datetime) -> list[Seal]:
    oldest_id = Entry.objects.order_by("id").values("id")[:1]
    seals = Seal.objects.filter(last_id__gte=oldest_id).order_by("last_id")[:_SEALS_PER_BATCH]
    batch, entries = [], 0
    for seal in takewhile(lambda seal: seal.newest_at < cutoff, seals):
        batch.append(seal)
        entries += seal.entries
        if entries >= ENTRIES_PER_SEAL:
            break
    return batch


@transaction.atomic
def expire(cutoff: datetime) -> int:
    """Deletes one batch of sealed entries from before `cutoff`, in whole seals, and returns their number."""
    head = chain.lock_head()
    seals = _oldest_expired_seals(cutoff)
    if not seals:
        return 0
    # The signed date is what lets verification tell this deletion from any other.
    head.expired_before = max(cutoff, head.expired_before or cutoff).astimezone(UTC)
    chain.sign(head)
    head.save()
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL audit.expiring = 'audit_entry'")
        cursor.execute("DELETE FROM audit_entry WHERE id > %s AND id <= %s", [seals[0].after_id, seals[-1].last_id])
        return int(cursor.rowcount)
