"""Filtering tasks, for the API, the console and bulk actions."""

from django.db.models import Func, IntegerField
from django.db.models.functions import Coalesce

from dispatch.models import TaskState
from dispatch.rules.task import Status, Task
from dispatch.rules.values import MIB, Label, Moment, Strict, in_utc
from dispatch.store import tasks
from dispatch.store.loop import in_thread
from dispatch.store.task_search import Search

PAGE_BYTES = 16 * MIB
_SEARCH_SECONDS = 2


class TaskFilter(Strict, kw_only=True, omit_defaults=True):
    status: Status | None = None
    capability: Label | None = None
    agent_id: Label | None = None
    source: Label | None = None
    reason: Label | None = None
    trace_id: Label | None = None
    business_key: Label | None = None
    since: Moment | None = None
    until: Moment | None = None


def matching(wanted: TaskFilter, principal: str | None = None) -> Search:
    """The operator queue holds a task under its present capability; elsewhere the one that was asked for counts."""
    equal = {
        "state.status": wanted.status,
        "state.capability" if wanted.status == "manual" else "task.target_capability": wanted.capability,
        "state.agent_id": wanted.agent_id,
        "state.reason": wanted.reason,
        "task.principal": principal,
        "task.source": wanted.source,
        "task.trace_id": wanted.trace_id,
        "task.business_key": wanted.business_key,
    }
    given = {column: value for column, value in equal.items() if value is not None}
    return Search(given, in_utc(wanted.since, "since"), in_utc(wanted.until, "until"))


async def page(search: Search, before: int | None, limit: int) -> tuple[list[Task], int | None]:
    """The tasks, newest first, and the next cursor. A page ends early if its tasks are large or its search is long."""
    seqs, cursor = await in_thread(search.find, before, limit, _SEARCH_SECONDS)
    found, taken = await load_some(seqs)
    return found, cursor if taken == len(seqs) else seqs[taken - 1]


async def load_some(seqs: list[int]) -> tuple[list[Task], int]:
    """As many of these tasks as fit in `PAGE_BYTES`, and how many of `seqs` that took: some may have been removed."""
    size = sum((_bytes(column) for column in ("task__context", "task__metadata", "result")), _bytes("task__payload"))
    sizes = await in_thread(lambda: dict(TaskState.objects.filter(pk__in=seqs).values_list("pk", size)))
    taken, room = 0, PAGE_BYTES
    while taken < len(seqs) and room > 0:
        room -= sizes.get(seqs[taken], 0)
        taken += 1
    found = await tasks.by_seq(seqs[:taken])
    return [found[seq] for seq in seqs[:taken] if seq in found], taken


def _bytes(column: str) -> Coalesce:
    return Coalesce(Func(column, function="octet_length", output_field=IntegerField()), 0)
