"""Rate limits' tokens. The caller holds the lock that guards them."""

from collections.abc import Mapping
from datetime import datetime

from dispatch.rules import rates
from dispatch.rules.policy import RateLimit
from dispatch.store import database
from dispatch.store.pipeline import Connection

_READ = (
    "select name, tokens, at from json_array_elements_text(%(names)s) wanted(name) join dispatch_bucket using (name)"
)
_WRITE = """
    insert into dispatch_bucket select * from json_populate_recordset(null::dispatch_bucket, %(rows)s)
    on conflict (name) do update set tokens = excluded.tokens, at = excluded.at
"""


async def read(conn: Connection, kind: str, limits: Mapping[str, RateLimit], now: datetime) -> dict[str, float]:
    if not limits:
        return {}
    rows = await database.fetch(_READ, {"names": database.as_json([f"{kind}:{name}" for name in limits])}, conn)
    stored = {name: (tokens, at) for name, tokens, at in rows}
    return {name: rates.tokens_at(now, limit, stored.get(f"{kind}:{name}")) for name, limit in limits.items()}


def write(conn: Connection, kind: str, tokens: Mapping[str, float], now: datetime) -> None:
    if tokens:
        rows = [{"name": f"{kind}:{name}", "tokens": left, "at": now} for name, left in tokens.items()]
        conn.queue(_WRITE, {"rows": database.as_json(rows)})
