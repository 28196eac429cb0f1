"""One pool of keep-alive connections for each event loop, which every client shares and nobody has to close."""

import asyncio
from collections.abc import AsyncIterator

import aiohttp

_open: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncIterator[aiohttp.ClientSession]]] = {}


async def session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _open:
        keeper = _until_shutdown(loop)
        _open[loop] = await anext(keeper), keeper
    return _open[loop][0]


async def _until_shutdown(loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
    """`asyncio.run` closes suspended generators as it ends, which is a loop's only shutdown hook."""
    # With a limit, long waits could take every connection from the receipts that they wait for.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=30)
    try:
        async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as opened:
            yield opened
    finally:
        del _open[loop]
