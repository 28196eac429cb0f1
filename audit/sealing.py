import time

from django.db import connection, transaction
from django.db.models import Max

from audit import chain
from audit.models import Entry, Seal

ENTRIES_PER_SEAL = 2000
_PATIENCE_SECONDS = 0.25
# Several seals in a row would take a core from the tasks for long enough to make a queue. A backlog gets no pause.
_BREATH_SECONDS = 0.03
_KEEPING_UP = 5 * ENTRIES_PER_SEAL

_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'audit_entry'::regclass AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def _writers() -> set[str]:
    with connection.cursor() as cursor:
        cursor.execute(_WRITERS)
        return {transaction_id for (transaction_id,) in cursor}


def _settled_id() -> int:
    """An id up to which no entry can still appear, or 0 if a slow transaction leaves that open.

    Ids are drawn before they commit, so a lower one may follow a higher one. A writer locks the table before it draws,
    hence it is enough to outlast those who hold the lock now.
    """
    newest: int = Entry.objects.aggregate(id=Max("id", default=0))["id"]
    give_up = time.monotonic() + _PATIENCE_SECONDS
    unfinished = _writers()
    while unfinished:
        if time.monotonic() > give_up:
            return 0
        time.sleep(0.01)
        unfinished &= _writers()
    return newest


def seal(most_seals: int = 20) -> bool:
    """Seals committed entries, oldest first. True if more are waiting."""
    settled_id, seals = _settled_id(), list[Seal]()
    with transaction.atomic():
        head = chain.lock_head()
        while len(seals) < most_seals and head.last_id < settled_id:
            if settled_id - head.last_id < _KEEPING_UP:
                time.sleep(_BREATH_SECONDS)
            new = chain.describe(head.last_id, settled_id, ENTRIES_PER_SEAL)
            if not new.entries:
                break
            new.number, new.previous = head.number + 1, head.previous
            chain.sign(new)
            seals.append(new)
            head.number, head.last_id, head.previous = new.number, new.last_id, new.signature
        if seals:
            Seal.objects.bulk_create(seals)
            chain.sign(head)
            head.save()
    return len(seals) == most_seals
