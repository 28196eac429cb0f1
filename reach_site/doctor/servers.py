import time
from collections.abc import Iterator

import redis
from django.conf import settings

from reach_site import connections
from reach_site.doctor.finding import Finding
from reach_site.service import has_pending_migrations

OLDEST_POSTGRES = 15
OLDEST_REDIS = (6, 2)
CLOCK_TOLERANCE_SECONDS = 1


def postgres() -> Iterator[Finding]:
    if fault := connections.postgres_fault():
        yield Finding("fault", fault)
        return
    with connections.connect_postgres() as connection:
        options: dict[str, str] = dict(connection.execute("SELECT name, setting FROM pg_settings").fetchall())
        [(clock, clients)] = connection.execute(
            "SELECT date_part('epoch', now()), sum(numbackends) FROM pg_stat_database"
        ).fetchall()
        skew = abs(clock - time.time())

    if (version := int(options["server_version_num"]) // 10_000) < OLDEST_POSTGRES:
        yield Finding("fault", f"Postgres {version} is too old. Upgrade to {OLDEST_POSTGRES} or newer.")
    elif options["server_encoding"] != "UTF8":
        yield Finding("fault", "The database cannot hold all text. Create it with ENCODING 'UTF8'.")
    elif options["transaction_read_only"] == "on":
        yield Finding("fault", "Postgres is read-only. Point DATABASE_URL at the primary.")
    elif has_pending_migrations():
        yield Finding("fault", "The tables are older than this version. Run `reach migrate`.")
    else:
        yield Finding("ok", f"Postgres {version} answers, and its tables are up to date.")

    for name in ("fsync", "synchronous_commit"):
        if options[name] == "off":
            yield Finding("warning", f"Postgres has {name} off, so a crash can lose or repeat tasks. Turn it on.")
    if options["autovacuum"] == "off":
        yield Finding("warning", "Postgres has autovacuum off, so dispatch will get slower. Turn it on.")
    if clients > 0.8 * int(options["max_connections"]):
        yield Finding("warning", f"{clients} Postgres connections are open, near the limit. Raise max_connections.")
    if skew > CLOCK_TOLERANCE_SECONDS:
        yield Finding("warning", f"This host's clock is {skew:.0f} s from the database's. Run NTP on both.")


def redis_server() -> Iterator[Finding]:
    if fault := connections.redis_fault():
        yield Finding("fault", fault)
        return
    try:
        with connections.connect_redis(settings.REDIS_URL) as client:
            info = client.info()
    except redis.ResponseError as error:
        yield Finding("fault", f"Redis refuses INFO ({error}), which RQ needs. Allow it for the user in REDIS_URL.")
        return
    version = str(info["redis_version"])
    if tuple(map(int, version.split(".")[:2])) < OLDEST_REDIS:
        yield Finding("fault", f"Redis {version} is too old. Upgrade to 6.2 or newer.")
    elif info.get("role") == "slave":
        yield Finding("fault", "Redis is a replica. Point REDIS_URL at the primary.")
    else:
        yield Finding("ok", "Redis answers.")
