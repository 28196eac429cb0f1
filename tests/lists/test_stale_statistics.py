from django.db import connection, transaction

from dispatch.console.pages.queue.causes import all_causes
from dispatch.services.task_lists import TaskFilter, matching

ADD = """
    insert into dispatch_taskstate (seq, status, reason, capability, since, tried, fallback_path)
    select seq, %s, %s, 'work.' || seq %% 40, now(), '{}', '{}' from generate_series(%s, %s) seq
"""
ROWS_READ = "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'dispatch_taskstate'"


def rows_read_by(read):
    with transaction.atomic(), connection.cursor() as cursor:
        (before,) = cursor.execute(ROWS_READ).fetchone()
        assert read()
        return cursor.execute(ROWS_READ).fetchone()[0] - before


def test_a_queue_that_filled_since_the_last_analyze_is_not_read_whole(fresh_db):
    with connection.cursor() as cursor:
        cursor.execute("alter table dispatch_taskstate set (autovacuum_enabled = off)")
        cursor.execute(ADD, ["succeeded", None, 1, 5000])
        cursor.execute("analyze dispatch_taskstate")
        cursor.execute(ADD, ["manual", "no_agent", 5001, 13_000])

    search = matching(TaskFilter(status="manual", capability="work.3"))
    assert rows_read_by(all_causes) < 4000
    assert rows_read_by(lambda: search.find(None, 10, 1).seqs) < 1000
