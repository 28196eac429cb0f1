"""The process's one HTTP client for calling agents."""

import asyncio
import contextvars
import functools
from collections.abc import Mapping
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from dispatch.rules import outcomes
from dispatch.rules.outcomes import Outcome
from dispatch.rules.values import MAX_BODY_BYTES
from dispatch.transports.delivery import Delivery
from dispatch.transports.guard import guarded_socket

# Shorter than any common server's, since a connection that closes under a request looks like a lost answer.
IDLE_SECONDS = 1
CONNECT_SECONDS = 5

sending: contextvars.ContextVar[Delivery | None] = contextvars.ContextVar("delivery", default=None)
_sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}
_url = functools.lru_cache(maxsize=16384)(URL)


class _Connector(aiohttp.TCPConnector):
    """Marks the line between "nothing was sent" and "it may have arrived"."""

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
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            headers={"User-Agent": "agent-reach"},
        )
    return _sessions[loop]


async def close() -> None:
    if (open_session := _sessions.pop(asyncio.get_running_loop(), None)) is not None:
        await open_session.close()


async def post(delivery: Delivery, body: bytes, headers: Mapping[str, str], *, receipts: bool = True) -> Outcome:
    """An agent that sends no `receipts` is done when it answers 202."""
    sending.set(delivery)
    url = _url(delivery.attempt.endpoint or "")
    async with session().post(url, data=body, headers=headers, allow_redirects=False) as response:
        text = await read_text(response)
    if response.status == 202 and not receipts:
        return outcomes.success(text, 202)
    return outcomes.classify(response.status, text, response.headers.get("Retry-After"), delivery.attempt.started_at)


async def read_text(response: aiohttp.ClientResponse) -> str | None:
    """None if the body is over the limit or in an unknown charset."""
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    try:
        return body.decode(response.charset or "utf-8", "backslashreplace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        return None


async def is_reachable(endpoint: str) -> bool:
    """Whether a connection can be made. Nothing is sent."""
    request = aiohttp.ClientRequest("HEAD", _url(endpoint), loop=asyncio.get_running_loop())
    connector = session().connector
    assert connector is not None
    try:
        (await connector.connect(request, [], aiohttp.ClientTimeout(connect=1))).close()
    except (aiohttp.ClientError, OSError, ValueError):
        return False
    return True
