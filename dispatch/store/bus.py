"""Wake-ups between processes, over Redis. Each has a poll behind it, so a lost one only delays."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Literal

import msgspec
import redis.asyncio as redis
from django.conf import settings
from redis.asyncio.connection import AbstractConnection

log = logging.getLogger(__name__)

# work: tasks may be claimable. rested: these task ids are final or manual. offered: these agents have offers.
Topic = Literal["work", "rested", "offered"]
_FAILURES = (redis.RedisError, OSError)
_ANSWER_SECONDS = 5

_outbox: dict[str, set[str]] = {}
_posted = asyncio.Event()


def publish(topic: Topic, keys: Iterable[str] = ()) -> None:
    """Call it on the loop, after the commit. Calls coalesce while one message is on its way."""
    _outbox.setdefault(topic, set()).update(keys)
    _posted.set()


@contextlib.asynccontextmanager
async def _connected() -> AsyncIterator[AbstractConnection]:
    """A bare connection: the library's client would take longer than Redis does to pass a wake-up on."""
    pool = redis.ConnectionPool.from_url(settings.REDIS_URL, protocol=2, socket_timeout=None, retry=None)
    connection = pool.make_connection()
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            await connection.connect()
        yield connection
    finally:
        await connection.disconnect(nowait=True)


async def send_forever() -> None:
    global _posted
    _posted = asyncio.Event()
    while True:
        with contextlib.suppress(*_FAILURES):
            async with _connected() as connection:
                while True:
                    while _outbox:
                        topic, keys = _outbox.popitem()
                        async with asyncio.timeout(_ANSWER_SECONDS):
                            await connection.send_command("PUBLISH", f"reach:{topic}", msgspec.json.encode(keys))
                            await connection.read_response()
                    _posted.clear()
                    await _posted.wait()
        await asyncio.sleep(0.5)
        _outbox.clear()


async def listen_forever(handlers: Mapping[Topic, Callable[[list[str]], None]]) -> None:
    channels = {f"reach:{topic}".encode(): handler for topic, handler in handlers.items()}
    connected = True
    while True:
        try:
            async with _connected() as connection:
                await connection.send_command("SUBSCRIBE", *channels)
                connected = True
                while True:
                    message = await connection.read_response(timeout=10)
                    if message is None:
                        await connection.send_command("PING")  # finds a connection that has died silently
                    elif message[0] == b"message":
                        channels[message[1]](msgspec.json.decode(message[2]))
        except _FAILURES as error:
            if connected:
                log.warning("Redis is unavailable; polling Postgres meanwhile: %s", error)
            connected = False
        await asyncio.sleep(0.5)
