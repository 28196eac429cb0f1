"""From a bearer key to its principal, and the record of what was denied."""

from audit.recording import detail_text
from dispatch.models import Principal
from dispatch.rules.problems import Problem
from dispatch.services.access import key_digest
from dispatch.store import clock, entries, tally
from dispatch.store.index import index


async def authenticate(authorization: str) -> Principal:
    scheme, _, key = authorization.partition(" ")
    if scheme.lower() != "bearer" or not key:
        raise Problem("unauthenticated", "Send `Authorization: Bearer KEY`; `reach key NAME` makes a key.")
    digest = key_digest(key.strip())
    if digest not in index.keys or not index.is_current:
        tally.add("index", detail="miss")
        await index.refresh()
    stored = index.keys.get(digest)
    if stored is None or (principal := index.principals.get(stored.principal_id)) is None:
        raise Problem("unauthenticated", "The key is unknown or revoked; ask an admin for a new one.")
    if stored.expires_at is not None and stored.expires_at <= clock.now():
        raise Problem("unauthenticated", "The key has expired; ask an admin for a new one.")
    return principal


async def record_denial(principal: Principal, problem: Problem, capability: str | None = None) -> None:
    """Once for each problem, however many layers it passes."""
    if not problem.audited:
        problem.audited = True
        detail = detail_text({"why": problem.detail})
        await entries.write(
            entries.Entry("denied", principal.name, principal.tenant, capability, outcome=problem.code, detail=detail)
        )
