"""Claiming slows with every dead row in the narrow tables, and autovacuum comes only once a minute."""

from django.db import connection

EVERY_SECONDS = 2
ONLY_IF = """
    select name from unnest(array['dispatch_ready', 'dispatch_slot', 'dispatch_indexchange']) name
    where pg_stat_get_dead_tuples(name::regclass) > 2000 + pg_stat_get_live_tuples(name::regclass) / 50
"""


def run() -> None:
    with connection.cursor() as cursor:
        cursor.execute(ONLY_IF)
        for (table,) in cursor.fetchall():
            cursor.execute(f"vacuum (skip_locked, index_cleanup on) {table}")
