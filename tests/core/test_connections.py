"""The connections on a task's path, which send several statements at once."""

import asyncio
import socket
import struct

import psycopg
import pytest
import uvloop

from dispatch.store import database, queue, runtime
from dispatch.store.pipeline import Connection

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


def message(kind, body):
    return kind + struct.pack("!I", len(body) + 4) + body


async def connected_to_a_fake_server():
    """Our connection, and the server's end of it."""
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"postgresql://nobody@127.0.0.1:{listener.getsockname()[1]}?sslmode=disable&gssencmode=disable"
        connecting = asyncio.create_task(Connection.connect(url, autocommit=True))
        server, _ = await loop.sock_accept(listener)
    await loop.sock_recv(server, 1000)
    server.sendall(message(b"R", bytes(4)) + message(b"Z", b"I"))
    (conn := await connecting).start_pipeline()
    return conn, server


@pytest.mark.parametrize("idle", [False, True], ids=["asking", "idle"])
def test_a_reset_that_arrives_with_the_server_s_last_words_is_noticed(idle):
    """On such an event uvloop calls a reader once, and never again."""

    async def ask(conn):
        conn.queue("select 1")
        await conn.send()

    async def run():
        conn, server = await connected_to_a_fake_server()
        asking = None if idle else asyncio.create_task(ask(conn))
        await asyncio.sleep(0)
        server.sendall(message(b"N", b"SWARNING\0Mterminating connection\0\0"))
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        server.close()
        async with asyncio.timeout(5):
            while not conn.closed:
                await asyncio.sleep(0.01)
            with pytest.raises(psycopg.OperationalError):
                await (asking or ask(conn))

    uvloop.run(run())


def test_a_connection_that_is_given_up_fails_its_statement_and_any_later_one():
    async def run():
        conn, server = await connected_to_a_fake_server()
        with server:
            asyncio.get_running_loop().call_soon(conn.give_up)
            for _ in range(2):
                conn.queue("select 1")
                with pytest.raises(psycopg.OperationalError, match="no answer"):
                    await asyncio.wait_for(conn.send(), 5)
            await conn.close()

    uvloop.run(run())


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
