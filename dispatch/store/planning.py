"""For the ORM's connection, where a statement must not depend on the planner's statistics."""

import contextlib
from collections.abc import Iterator

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper


@contextlib.contextmanager
def in_index_order() -> Iterator[CursorWrapper]:
    """A cursor whose `order by … limit` walks the index that has this order.

    After an outage the statistics still say that no task is parked, so sorting all of them would look free.
    """
    with transaction.atomic(), connection.cursor() as cursor:
        # A sort that cannot be avoided is then priced so high that it would be compiled.
        cursor.execute("set local enable_sort = off; set local enable_incremental_sort = off; set local jit = off")
        yield cursor
