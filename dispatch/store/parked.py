"""Reading the operator queue by cause: a capability and a reason."""

from datetime import datetime

from dispatch.store import database

IN_ORDER = "order by capability, reason, seq"
_FIRST = f"""
    select capability, reason, since, error from dispatch_taskstate
    where status = 'manual' and (capability, reason) > ({{after}}) {IN_ORDER} limit 1
"""
# The first task of each cause, by one index probe, however many tasks it has.
CAUSES = f"""
    causes as (
        ({_FIRST.format(after="'', ''")})
        union all
        select next.* from causes, lateral ({_FIRST.format(after="causes.capability, causes.reason")}) next
    )
"""
# Tasks do not arrive in the order of their `seq`, so a few are looked at.
_WAITS = f"""
    with recursive {CAUSES}
    select capability, reason, (select min(since) from (
        select since from dispatch_taskstate
        where status = 'manual' and (capability, reason) >= (causes.capability, causes.reason)
            and (capability, reason) <= (causes.capability, causes.reason)
        {IN_ORDER} limit 10
    ) first) from causes
"""


async def causes() -> list[tuple[str, str, datetime]]:
    """Each with the time since which it has waited."""
    return await database.fetch(_WAITS)
