"""The POST of a delivery.

aiohttp connects, and reads the reply. Its session is left out: it adds redirects, cookies, proxies and retries, none of
which a delivery may have, and would more than double the processor time.
"""

import asyncio
import functools
import time
from collections import deque
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import aiohttp
from aiohttp import hdrs
from aiohttp.connector import Connection

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.transports import client
from dispatch.transports.delivery import Delivery


class _Idle:
    """One server's idle connections. The newest is used first, so those that a burst opened can expire."""

    def __init__(self) -> None:
        self._kept: deque[tuple[float, Connection]] = deque()
        self._sweeping = False

    def take(self) -> Connection | None:
        while self._kept:
            until, connection = self._kept.pop()
            if time.monotonic() < until and _is_clean(connection):
                return connection
            connection.close()
        return None

    def keep(self, connection: Connection) -> None:
        self._kept.append((time.monotonic() + client.IDLE_SECONDS, connection))
        if not self._sweeping:
            self._sweep()

    def _sweep(self) -> None:
        while self._kept and self._kept[0][0] <= time.monotonic():
            self._kept.popleft()[1].close()
        self._sweeping = bool(self._kept)
        if self._sweeping:
            asyncio.get_running_loop().call_later(client.IDLE_SECONDS / 4, self._sweep)


def _is_clean(connection: Connection) -> bool:
    """Open, with nothing left to write or to read."""
    if (protocol := connection.protocol) is None or (transport := protocol.transport) is None:
        return False
    return not (protocol.should_close or transport.is_closing() or transport.get_write_buffer_size())


class _Target(NamedTuple):
    request: aiohttp.ClientRequest
    head: str  # what every request to it begins with
    idle: _Idle


@functools.lru_cache(maxsize=16384)
def _idle_at(server: Hashable) -> _Idle:
    return _Idle()


@functools.lru_cache(maxsize=16384)
def _target(endpoint: str, credentials: tuple[tuple[str, str], ...]) -> _Target:
    request = client.request_to(endpoint)
    request.headers[hdrs.CONTENT_TYPE] = "application/json"
    request.headers.update(credentials)
    request.headers.pop(hdrs.CONTENT_LENGTH, None)
    head = f"POST {request.url.raw_path_qs} HTTP/1.1\r\n{_lines(request.headers)}"
    return _Target(request, head, _idle_at(request.connection_key))


def _lines(headers: Mapping[str, str]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers.items()])


async def post(
    delivery: Delivery,
    body: bytes,
    headers: Mapping[str, str],
    credentials: Mapping[str, str] | None = None,
    receipts: bool = True,
) -> Outcome:
    """`headers` are written as they are, so quote any user's text. Without `receipts`, a 202 is a success."""
    target = _target(delivery.attempt.endpoint or "", tuple(credentials.items()) if credentials else ())
    message = f"{target.head}{_lines(headers)}Content-Length: {len(body)}\r\n\r\n".encode() + body
    connection = target.idle.take() or await client.connect(target.request)
    try:
        protocol = connection.protocol
        assert protocol is not None and protocol.transport is not None
        protocol.set_response_params(read_until_eof=True)
        delivery.commit_to_send()
        protocol.transport.write(message)
        reply, content = await protocol.read()
        while 100 <= reply.code < 200 and reply.code != 101:
            reply, content = await protocol.read()
        text = await client.read_text(content, reply.headers)
    except BaseException:
        connection.close()
        raise
    if _is_clean(connection):  # an agent may answer before it has read it all
        target.idle.keep(connection)
    else:
        connection.close()
    if reply.code == 202 and not receipts:
        return outcomes.success(text, 202)
    return outcomes.classify(reply.code, text, reply.headers.get(hdrs.RETRY_AFTER), delivery.attempt.started_at)
