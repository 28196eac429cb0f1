"""Connect to Postgres and Redis from a command, or say in one line why that fails and what to do."""

import psycopg
import redis
from django.conf import settings
from django.db import connection
from django.db.migrations.exceptions import MigrationSchemaMissing
from redis.backoff import NoBackoff
from redis.retry import Retry


def explain(error: Exception) -> str | None:
    """None if the error is not about a missing server, table or privilege."""
    if isinstance(error, redis.RedisError):
        return redis_fault()
    if isinstance(error.__cause__, psycopg.errors.UndefinedTable | psycopg.errors.UndefinedColumn):
        return "The database lacks this version's tables. Run `reach migrate`."
    if isinstance(error.__cause__, psycopg.errors.InsufficientPrivilege) or isinstance(error, MigrationSchemaMissing):
        return f"Postgres refuses ({str(error).splitlines()[0]}). Make the user in DATABASE_URL the database's owner."
    return postgres_fault()  # The pool's own error says only that it timed out.


def connect_postgres() -> psycopg.Connection:
    return psycopg.connect(settings.DATABASE_URL, autocommit=True, connect_timeout=3)


def connect_redis(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, socket_connect_timeout=3, socket_timeout=3, retry=Retry(NoBackoff(), 0))


def release_pool() -> None:
    """Close Django's connections, whose pool would otherwise keep reconnecting."""
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def postgres_fault() -> str | None:
    try:
        connect_postgres().close()
    except psycopg.Error as error:
        return _unreachable("Postgres", "DATABASE_URL", settings.REACH_EMBEDDED_POSTGRES, error)
    return None


def redis_fault() -> str | None:
    try:
        with connect_redis(settings.REDIS_URL) as client:
            client.ping()
    except redis.RedisError as error:
        return _unreachable("Redis", "REDIS_URL", settings.REACH_EMBEDDED_VALKEY, error)
    return None


def _unreachable(server: str, variable: str, embedded: bool, error: Exception) -> str:
    if embedded:
        return (
            f"No {server} is running for {settings.REACH_DATA_DIR}. "
            f"Start `reach up`, or set REACH_DATA_DIR or {variable} as the running service has it."
        )
    return f"Cannot connect to {server} ({str(error).splitlines()[0]}). Check {variable} and the server."
