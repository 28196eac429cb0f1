"""A producer and an agent, written on bare sockets so that they leave the cores to the service."""

import asyncio
import time
from typing import Any, cast

import httptools
import msgspec


class Connection(asyncio.Protocol):
    """One keep-alive connection, with one request at a time."""

    _answer: "asyncio.Future[bytes] | None" = None

    @classmethod
    async def open(cls, port: int, key: str) -> "Connection":
        _, connection = await asyncio.get_running_loop().create_connection(cls, "127.0.0.1", port)
        connection._headers = f"host: 127.0.0.1\r\nauthorization: Bearer {key}\r\n".encode()
        return connection

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self._parser = cast(asyncio.Transport, transport), httptools.HttpResponseParser(self)
        self._headers, self._chunks = b"", list[bytes]()

    def connection_lost(self, error: Exception | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionError("The service closed the connection."))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        assert self._answer is not None
        body, self._chunks = b"".join(self._chunks), []
        if self._answer.cancelled():
            return
        if (status := self._parser.get_status_code()) < 300:
            self._answer.set_result(body)
        else:
            self._answer.set_exception(RuntimeError(f"{status}: {body.decode()}"))

    def request(self, method: str, path: str, body: Any = None) -> "asyncio.Future[bytes]":
        sent = b"" if body is None else msgspec.json.encode(body)
        line = f"{method} /api/v1/{path} HTTP/1.1\r\ncontent-length: {len(sent)}\r\n".encode()
        self._answer = asyncio.get_running_loop().create_future()
        self.transport.write(b"".join((line, self._headers, b"\r\n", sent)))
        return self._answer


class Probe(msgspec.Struct):
    """What the agent reads from a payload."""

    sent_at: float
    seconds: float = 0
    failures: int = 0  # how many attempts are to fail


class _Envelope(msgspec.Struct):
    payload: Probe
    retry_count: int


class Agent:
    """Answers each delivery after the time that its payload asks for, and notes how long it took to arrive."""

    def __init__(self) -> None:
        self.delays: list[float] = []  # of the deliveries that ask for no wait
        self.answered = self.in_flight = 0
        self.url = ""

    async def start(self) -> None:
        server = await asyncio.get_running_loop().create_server(lambda: _Serving(self), "127.0.0.1", backlog=8192)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"


class _Serving(asyncio.Protocol):
    _read = msgspec.json.Decoder(_Envelope).decode

    def __init__(self, agent: Agent) -> None:
        self._agent, self._chunks, self._parser = agent, list[bytes](), httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def on_message_complete(self) -> None:
        envelope = self._read(b"".join(self._chunks))
        self._chunks.clear()
        if envelope.retry_count < envelope.payload.failures:
            return self._write(500, b'{"error": "again", "retryable": true}')
        self._agent.in_flight += 1
        if envelope.payload.seconds:
            asyncio.get_running_loop().call_later(envelope.payload.seconds, self._succeed)
        else:
            self._agent.delays.append(time.monotonic() - envelope.payload.sent_at)
            self._succeed()

    def _succeed(self) -> None:
        self._agent.in_flight -= 1
        self._agent.answered += 1
        self._write(200, b'{"done": true}')

    def _write(self, status: int, body: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"HTTP/1.1 %d -\r\ncontent-length: %d\r\n\r\n%s" % (status, len(body), body))
