import psycopg

from dispatch.api.messages import Request
from dispatch.api.routes import route
from dispatch.rules.problems import Problem
from dispatch.store.index import index


@route("GET", "/health", who="public")
async def health(request: Request) -> dict[str, str]:
    """200 once tasks can be accepted, else 503."""
    try:
        await index.refresh()
    except psycopg.errors.UndefinedTable:
        raise Problem("unavailable", "The database has no tables yet; run `reach migrate`.") from None
    return {"status": "ok"}
