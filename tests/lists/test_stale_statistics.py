from django.db import connection, transaction

from dispatch.console.figures.preview import preview
from dispatch.console.pages.queue.causes import all_causes
from dispatch.rules.policy import Weights
from dispatch.services.task_lists import TaskFilter, matching

ADD = """
    insert into dispatch_taskstate (seq, status, reason, capability, since, tried, fallback_path)
    select seq, %s, %s, 'work.' || seq %% 40, now(), '{}', '{}' from generate_series(%s, %s) seq
"""
ADD_DONE = """
    with task as (
        insert into dispatch_task (
            task_id, principal, source, target_capability, payload, skills, priority, fingerprint, trace_id, depth,
            path, created_at
        )
        select n, 'shop', 'shop', case when n <= 5 then 'rare' else 'usual' end, '{}', '{}', 5, gen_random_uuid(), n, 0,
               '{}', now()
        from generate_series(1, 20000) n returning seq, target_capability
    )
    insert into dispatch_attempt (
        seq, number, attempt_id, agent_id, capability, side_effect, idempotent, started_at, start_before, candidates
    )
    select seq, 1, gen_random_uuid(), 'a', target_capability, false, false, now(), now(), '[["a",1,0,0,0,50,10,20,0]]'
    from task
"""
ROWS_READ = "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = %s"


def rows_read_by(read, table="dispatch_taskstate"):
    with transaction.atomic(), connection.cursor() as cursor:
        (before,) = cursor.execute(ROWS_READ, [table]).fetchone()
        assert read()
        return cursor.execute(ROWS_READ, [table]).fetchone()[0] - before


def test_a_queue_that_filled_since_the_last_analyze_is_not_read_whole(fresh_db):
    with connection.cursor() as cursor:
        cursor.execute("alter table dispatch_taskstate set (autovacuum_enabled = off)")
        cursor.execute(ADD, ["succeeded", None, 1, 5000])
        cursor.execute("analyze dispatch_taskstate")
        cursor.execute(ADD, ["manual", "no_agent", 5001, 13_000])

    search = matching(TaskFilter(status="manual", capability="work.3"))
    assert rows_read_by(all_causes) < 4000
    assert rows_read_by(lambda: search.find(None, 10, 1).seqs) < 1000


def test_the_weights_preview_finds_a_rare_capability_without_reading_the_rest(fresh_db):
    with connection.cursor() as cursor:
        cursor.execute(f"{ADD_DONE}; analyze dispatch_task, dispatch_attempt")

    def finds_all_five():
        return preview(Weights(), "rare")["decisions"] == 5

    assert rows_read_by(finds_all_five, "dispatch_task") < 1000
    assert rows_read_by(finds_all_five, "dispatch_attempt") < 4000
