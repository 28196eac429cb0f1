"""The connections on a task's path, which send several statements at once."""

import asyncio

import psycopg
import pytest

from dispatch.store import database, queue, runtime

ADD = "insert into dispatch_family values (%(name)s, 1)"
COUNT = "select count(*) from dispatch_family where root_task_id = %(name)s"


def test_statements_that_are_sent_together_fail_together(stack, name):
    stack.activate()

    async def fail_after_a_write():
        async with database.transaction(1, step="intake") as conn:
            conn.queue(ADD, {"name": name})
            conn.queue("select 1 / %(zero)s", {"zero": 0})

    async def run():
        with pytest.raises(psycopg.errors.DivisionByZero):
            await fail_after_a_write()
        async with database.transaction(1, step="intake") as conn:
            return await database.fetch(COUNT, {"name": name}, conn)

    assert runtime.call(run()) == [(0,)]


def test_the_answer_to_an_abandoned_statement_reaches_nobody_else(stack):
    stack.activate()

    async def ask(word, seconds):
        async with database.connection("claims") as conn:
            return await database.fetch("select %(word)s from pg_sleep(%(s)s)", {"word": word, "s": seconds}, conn)

    async def run():
        await ask("warm", 0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ask("first", 1), 0.05)
        return await ask("second", 0)

    assert runtime.call(run()) == [("second",)]


def test_more_than_a_socket_holds_passes_both_ways_at_once(stack):
    stack.activate()
    texts = [letter * 3_000_000 for letter in "a界c"]

    async def run():
        async with database.connection() as conn:
            answers = [conn.queue("select %(text)s", {"text": text.encode()}) for text in texts]
            await conn.send()
        return answers

    assert runtime.call(run()) == [[(text,)] for text in texts]


def test_connections_that_the_server_ended_while_idle_fail_no_request(new_stack, name):
    stack = new_stack(workers=0)
    api = stack.key(admin=True)
    api.ok("PUT", f"/capabilities/{name}", {})
    api.submit(name)
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        intake = "from pg_stat_activity where datname = current_database() and query like '%with arrived' || ' as%'"
        ended = connection.execute(f"select pg_terminate_backend(pid, 5000) {intake}").fetchall()
    assert ended == [(True,)]
    assert api.submit(name)["status"] == "pending"


@pytest.mark.parametrize(("count", "size"), [(3, 10), (3, 20_000), (queue.FEW, 10), (queue.FEW + 1, 10)])
def test_a_survey_sees_the_same_lanes_however_it_reads_them(new_stack, name, count, size):
    stack = new_stack(workers=0)
    api = stack.key(admin=True)
    api.ok("PUT", f"/capabilities/{name}", {})
    for number in range(count):
        api.submit(name, {"text": "x" * (size if number == 1 else 1)}, priority=number % 3)
    stack.activate()

    async def run():
        async with database.connection() as conn:
            return [await queue.survey(conn, 1, 256, {}, expect_few) for expect_few in (True, False)]

    hoping, plain = runtime.call(run())
    assert hoping.heads == plain.heads
    assert sum(map(len, plain.heads.values())) == count
    assert len(hoping.tasks) == (count if count <= queue.FEW and size == 10 else 0)
