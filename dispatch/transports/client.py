"""The process's one HTTP client for calling agents."""

import asyncio
import contextvars
from collections.abc import Mapping
from typing import Any

import aiohttp
from aiohttp import hdrs
from aiohttp.connector import Connection
from aiohttp.helpers import parse_mimetype
from yarl import URL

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


def request_to(endpoint: str) -> aiohttp.ClientRequest:
    """It is never sent: it names a server for `connect`, and holds the usual headers."""
    return aiohttp.ClientRequest("POST", URL(endpoint), headers=_OUR_HEADERS, loop=asyncio.get_running_loop())


async def connect(request: aiohttp.ClientRequest, timeout: aiohttp.ClientTimeout = _CONNECT_TIMEOUT) -> Connection:
    connector = session().connector
    assert connector is not None
    return await connector.connect(request, [], timeout)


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
        (await connect(request_to(endpoint), aiohttp.ClientTimeout(connect=1))).close()
    except (aiohttp.ClientError, OSError, ValueError):
        return False
    return True
