"""The process's one HTTP client for calling agents."""

import asyncio
import contextvars
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from aiohttp import hdrs
from aiohttp.connector import Connection
from aiohttp.helpers import parse_mimetype
from aiohttp.http import StreamWriter
from multidict import CIMultiDict
from yarl import URL

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.rules.values import MAX_BODY_BYTES
from dispatch.transports.delivery import Delivery
from dispatch.transports.guard import guarded_socket

# Shorter than any common server's, since a connection that closes under a request looks like a lost answer.
IDLE_SECONDS = 1
_CONNECT_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5)
_OUR_HEADERS = {"User-Agent": "agent-reach"}

sending: contextvars.ContextVar[Delivery | None] = contextvars.ContextVar("delivery", default=None)
_sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}


class _Connector(aiohttp.TCPConnector):
    """For the delivery in `sending`, marks the line between "nothing was sent" and "it may have arrived"."""

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        if (delivery := sending.get()) is not None:
            try:
                delivery.commit_to_send()
            except BaseException:
                connection.close()
                raise
        return connection


def session() -> aiohttp.ClientSession:
    """Behind the address guard. Pass `allow_redirects=False`, and set a timeout yourself."""
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sessions[loop] = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=IDLE_SECONDS, socket_factory=guarded_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=_CONNECT_TIMEOUT,
            headers=_OUR_HEADERS,
        )
    return _sessions[loop]


async def close() -> None:
    if (open_session := _sessions.pop(asyncio.get_running_loop(), None)) is not None:
        await open_session.close()


class _Target(NamedTuple):
    request: aiohttp.ClientRequest  # only names the connection to take
    line: str
    headers: CIMultiDict[str]


@functools.lru_cache(maxsize=16384)
def _target(endpoint: str, loop: asyncio.AbstractEventLoop) -> _Target:
    request = aiohttp.ClientRequest("POST", URL(endpoint), headers=_OUR_HEADERS, loop=loop)
    return _Target(request, f"POST {request.url.raw_path_qs} HTTP/1.1", request.headers)


async def _connect(target: _Target, timeout: aiohttp.ClientTimeout = _CONNECT_TIMEOUT) -> Connection:
    connector = session().connector
    assert connector is not None
    return await connector.connect(target.request, [], timeout)


async def post(delivery: Delivery, body: bytes, headers: Mapping[str, str], *, receipts: bool = True) -> Outcome:
    """An agent that sends no `receipts` is done when it answers 202.

    This uses aiohttp's pool, writer and parser directly. Its session adds redirects, cookies, proxies and retries,
    none of which a delivery may have, at about as much processor time again.
    """
    loop = asyncio.get_running_loop()
    target = _target(delivery.attempt.endpoint or "", loop)
    all_headers = target.headers.copy()
    all_headers.update(headers)
    all_headers[hdrs.CONTENT_LENGTH] = str(len(body))
    connection = await _connect(target)
    try:
        protocol, transport = connection.protocol, connection.transport
        assert protocol is not None and transport is not None
        protocol.set_response_params(read_until_eof=True)
        writer = StreamWriter(protocol, loop)
        await writer.write_headers(target.line, all_headers)
        delivery.commit_to_send()
        await writer.write(body, drain=False)  # an agent may answer before it has read it all
        reply, content = await protocol.read()
        while 100 <= reply.code < 200 and reply.code != 101:
            reply, content = await protocol.read()
        text = await read_text(content, reply.headers)
        if not transport.is_closing() and not transport.get_write_buffer_size():
            connection.release()
    finally:
        connection.close()
    if reply.code == 202 and not receipts:
        return outcomes.success(text, 202)
    return outcomes.classify(reply.code, text, reply.headers.get(hdrs.RETRY_AFTER), delivery.attempt.started_at)


async def read_text(content: aiohttp.StreamReader, headers: Mapping[str, str]) -> str | None:
    """None if the body is over the limit or in an unknown charset."""
    body = bytearray()
    while chunk := await content.readany():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    charset = parse_mimetype(headers.get(hdrs.CONTENT_TYPE, "")).parameters.get("charset")
    try:
        return body.decode(charset or "utf-8", "backslashreplace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        return None


async def is_reachable(endpoint: str) -> bool:
    """Whether a connection can be made. Nothing is sent."""
    try:
        (await _connect(_target(endpoint, asyncio.get_running_loop()), aiohttp.ClientTimeout(connect=1))).close()
    except (aiohttp.ClientError, OSError, ValueError):
        return False
    return True
