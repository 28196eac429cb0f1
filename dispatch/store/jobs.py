"""The RQ queues."""

import functools
from typing import Any

import redis
from django.conf import settings
from rq import Queue
from rq.serializers import JSONSerializer

JOB_TIMEOUT_SECONDS = 300


def connection() -> redis.Redis:
    return _connect(settings.REDIS_URL)


@functools.cache  # django-rq would build a new pool for every call
def _connect(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, socket_connect_timeout=2, socket_timeout=5, retry=None)


def queue(name: str) -> Queue:
    return Queue(name, connection(), serializer=JSONSerializer, default_timeout=JOB_TIMEOUT_SECONDS)


def enqueue(queue_name: str, function: str, *args: Any) -> None:
    """A job is a prompt and may be lost: what it has to do must be in Postgres. Raises `RedisError`."""
    queue(queue_name).enqueue(function, *args, result_ttl=0, failure_ttl=3600, ttl=600)
