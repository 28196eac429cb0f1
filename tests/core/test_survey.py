"""What a claim reads before it routes."""

import asyncio

import psycopg
import pytest

from dispatch.store import database, queue, runtime

WAITS = "select from pg_locks where locktype = 'advisory' and objid = 4242 and not granted"


@pytest.mark.parametrize("expect_few", [False, True])
def test_a_task_is_never_seen_without_the_pause_that_came_before_it(new_stack, name, monkeypatch, expect_few):
    stack = new_stack(workers=0)
    api = stack.key(admin=True)
    api.register(name, [name])

    async def survey_around(between):
        """Runs `between` after the survey's first statement, and before its second."""
        with psycopg.connect(stack.database_url, autocommit=True) as gate:
            gate.execute("select pg_advisory_lock(4242)")
            async with database.connection() as conn:
                queue_statement = conn.queue

                def queue_with_gate(*statement):
                    rows = queue_statement(*statement)
                    queue_statement("select count(pg_advisory_xact_lock(4242))")
                    return rows

                monkeypatch.setattr(conn, "queue", queue_with_gate)
                surveying = asyncio.create_task(queue.survey(conn, 1, 10, {}, expect_few))
                while not gate.execute(WAITS).rowcount:
                    await asyncio.sleep(0.01)
                between()
                gate.execute("select pg_advisory_unlock(4242)")
                return await surveying

    def pause_and_submit():
        api.ok("PUT", f"/capabilities/{name}", {"paused": True})
        api.submit(name)

    survey = runtime.call(survey_around(pause_and_submit))
    assert (survey.heads, survey.index_is_behind) == ({}, True)
