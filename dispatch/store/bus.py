"""Wake-ups between processes, over Redis. Each has a poll behind it, so a lost one only delays."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

import msgspec
import redis.asyncio as redis
from django.conf import settings

log = logging.getLogger(__name__)

# work: tasks may be claimable. rested: these task ids are final or manual. offered: these agents have offers.
Topic = Literal["work", "rested", "offered"]
_FAILURES = (redis.RedisError, OSError)

_outbox: dict[str, set[str]] = {}
_posted = asyncio.Event()


def publish(topic: Topic, keys: Iterable[str] = ()) -> None:
    """Call it on the loop, after the commit. Calls coalesce while one message is on its way."""
    _outbox.setdefault(topic, set()).update(keys)
    _posted.set()


def _client() -> redis.Redis:
    client: redis.Redis = redis.Redis.from_url(
        settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=5, retry=None, single_connection_client=True
    )
    return client


async def send_forever() -> None:
    global _posted
    _posted = asyncio.Event()
    while True:
        with contextlib.suppress(*_FAILURES):
            async with _client() as client:
                while True:
                    while _outbox:
                        topic, keys = _outbox.popitem()
                        await client.publish(f"reach:{topic}", msgspec.json.encode(keys))
                    _posted.clear()
                    await _posted.wait()
        await asyncio.sleep(0.5)
        _outbox.clear()


async def listen_forever(handlers: Mapping[Topic, Callable[[list[str]], None]]) -> None:
    channels = {f"reach:{topic}".encode(): handler for topic, handler in handlers.items()}
    connected = True
    while True:
        try:
            async with _client() as client, client.pubsub(ignore_subscribe_messages=True) as subscription:
                await subscription.subscribe(*channels)
                connected = True
                while True:
                    message = await subscription.get_message(timeout=10)
                    if message is None:
                        await subscription.ping()  # finds a connection that has died silently
                    elif message["type"] == "message":
                        channels[message["channel"]](msgspec.json.decode(message["data"]))
        except _FAILURES as error:
            if connected:
                log.warning("Redis is unavailable; polling Postgres meanwhile: %s", error)
            connected = False
        await asyncio.sleep(0.5)
