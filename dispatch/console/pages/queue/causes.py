"""The operator queue, grouped by capability and reason."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection
from django.utils.translation import gettext as _

from dispatch.console.pages.tasks.rows import ERROR_CHARACTERS, gist
from dispatch.rules.offers import Wanted
from dispatch.store import queue, runtime
from dispatch.store.index import index

_ROWS_COUNTED = 40_000  # over all causes together
_IN_ORDER = "order by capability, reason, seq"
# One index probe finds each cause, however many tasks it has. See `task_search.Range` for the `any`.
_OF_CAUSE = "status = 'manual' and capability = any(array[causes.capability]) and reason = causes.reason"
_CAUSES = f"""
    with recursive causes as (
        (select capability, reason from dispatch_taskstate where status = 'manual' {_IN_ORDER} limit 1)
        union all
        select next.* from causes, lateral (
            select capability, reason from dispatch_taskstate
            where status = 'manual' and (capability, reason) > (causes.capability, causes.reason) {_IN_ORDER} limit 1
        ) next
    ), cap as (select greatest({_ROWS_COUNTED} / greatest(count(*), 1), 20) as most from causes)
    select causes.*, least(counted.count, cap.most), counted.count > cap.most, first.since, first.error
    from causes, cap, lateral (
        select count(*) from (select from dispatch_taskstate where {_OF_CAUSE} {_IN_ORDER} limit cap.most + 1) tasks
    ) counted, lateral (
        select since, left(error, {ERROR_CHARACTERS}) as error from dispatch_taskstate
        where {_OF_CAUSE} {_IN_ORDER} limit 1
    ) first
    order by first.since
"""


class Cause(NamedTuple):
    capability: str
    reason: str
    size: int
    capped: bool
    since: datetime  # of its oldest task, as is the error
    error: str


def all_causes() -> list[Cause]:
    """The one that has waited longest first."""
    with connection.cursor() as cursor:
        cursor.execute(_CAUSES)
        return [Cause(*row)._replace(error=gist(row[-1])) for row in cursor]


def with_mends(causes: list[Cause]) -> list[tuple[Cause, str]]:
    async def served() -> set[str]:
        load = await queue.current_load()
        names = {cause.capability for cause in causes}
        return {name for name in names if index.shortlist(Wanted(name)).has_somebody(load)}

    available = runtime.call(served()) if causes else set()
    return [(cause, _mend(cause, cause.capability in available)) for cause in causes]


def _mend(cause: Cause, served: bool) -> str:
    if cause.reason == "needs_approval":
        return _("Read each payload, then approve or deny it.")
    if cause.reason == "outcome_unknown":
        return _("Ask the agent whether it ran. If it did, answer by hand; if not, retry.")
    if index.policy(cause.capability).paused:
        return _("The capability is paused. Resume it, then retry.")
    if not index.providers.get(cause.capability):
        return _("No agent offers this. Start one, or reroute the tasks.")
    if not served:
        return _("Its agents are down, drained or failing. Bring one back, and recent tasks resume by themselves.")
    if cause.reason == "no_agent":
        return _("An agent is available now. Retry, or check the tasks' version and tenant.")
    return _("Mend what the error names, in the agent or the payload, then retry.")
