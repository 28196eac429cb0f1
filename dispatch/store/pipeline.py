"""A connection that sends several statements in one round trip.

It drives psycopg's libpq layer itself. psycopg's cursors and pipelines do the same with about three times the
processor time, and a task waits for that at each step of its path.
"""

import asyncio
import functools
import re
import select
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Dumper, PyFormat, Transformer
from psycopg.errors import error_from_result

Rows = list[Any]
_PLACEHOLDER = re.compile(r"%\((\w+)\)s")


@functools.cache
def numbered(sql: str) -> tuple[str, list[str]]:
    """The statement with `$1` in place of `%(name)s`, and the names in order."""
    names = list(dict.fromkeys(_PLACEHOLDER.findall(sql)))
    return sql % {name: f"${number}" for number, name in enumerate(names, 1)}, names


class _AsText(Dumper):
    """Bytes are UTF-8 text here, of whatever type the statement wants."""

    def dump(self, obj: bytes) -> bytes:
        return obj


class Connection(psycopg.AsyncConnection[tuple[Any, ...]]):
    """Statements that are sent together commit together. After any failure, close it, which rolls back."""

    _failure: Exception | None = psycopg.InterfaceError("the pipeline has not started")

    def start_pipeline(self) -> None:
        self._loop, self._socket = asyncio.get_running_loop(), self.fileno()
        self.adapters.register_dumper(bytes, _AsText)
        self._adapter = Transformer(self)
        self._names: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._awaited: list[Rows] = []  # one for each result to come
        self._answered: asyncio.Future[None] | None = None
        self._failure = None
        self._unread = select.poll()
        self._unread.register(self._socket, select.POLLIN)
        self.pgconn.enter_pipeline_mode()
        self._loop.add_reader(self._socket, self._advance)

    def queue(self, sql: str, params: Mapping[str, Any] | None = None) -> Rows:
        """The list that this returns is filled by the next `send`."""
        text, names = numbered(sql)
        values = self._adapter.dump_sequence([(params or {})[name] for name in names], [PyFormat.TEXT] * len(names))
        types = self._adapter.types
        if (name := self._names.get((sql, types))) is None:
            name = self._names[sql, types] = b"%d" % len(self._names)
            self.pgconn.send_prepare(name, text.encode(), types)
            self._awaited.append([])
        self.pgconn.send_query_prepared(name, values, result_format=pq.Format.BINARY)
        rows: Rows = []
        self._awaited.append(rows)
        return rows

    async def send(self) -> None:
        if self._failure is not None:
            raise self._failure
        self._answered = answered = self._loop.create_future()
        try:
            self.pgconn.pipeline_sync()
            self._flush()
        except psycopg.Error as error:
            self._fail(error)
        await answered

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def give_up(self) -> None:
        """For a server that has gone silent, which TCP alone can take many minutes to notice."""
        self._fail(psycopg.OperationalError("the server gave no answer in time"))

    async def close(self) -> None:
        self._fail(psycopg.OperationalError("the connection is closed"))
        await super().close()

    def _flush(self) -> None:
        if self.pgconn.flush():
            self._loop.add_writer(self._socket, self._advance, True)

    def _advance(self, is_writing: bool = False) -> None:
        try:
            if is_writing:
                self._loop.remove_writer(self._socket)
                self._flush()
            self.pgconn.consume_input()
            # To the end: if a reset has come behind the data, uvloop will not call again.
            while self._unread.poll(0):
                self.pgconn.consume_input()
            while self._answered is not None and not self.pgconn.is_busy():
                if (result := self.pgconn.get_result()) is not None:
                    self._take(result, self._answered)
        except Exception as error:
            self._fail(error)

    def _take(self, result: pq.abc.PGresult, answered: "asyncio.Future[None]") -> None:
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
        if result.status == pq.ExecStatus.PIPELINE_SYNC:
            self._answered = None
            if not answered.done():
                answered.set_result(None)
            return
        rows = self._awaited.pop(0)
        if result.ntuples:
            self._adapter.set_pgresult(result)
            rows += self._adapter.load_rows(0, result.ntuples, tuple)

    def _fail(self, error: Exception) -> None:
        if self._failure is None:
            self._failure = error
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            if self._answered is not None and not self._answered.done():
                self._answered.set_exception(error)
