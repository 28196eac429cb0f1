"""Filtering tasks, for the API, the console and bulk actions."""

from django.db.models import F, Func, IntegerField, Q, QuerySet
from django.db.models.functions import Coalesce

from dispatch.models import TaskState
from dispatch.rules.task import Status, Task
from dispatch.rules.values import MIB, Label, Moment, Strict, in_utc
from dispatch.store import tasks
from dispatch.store.loop import in_thread

PAGE_BYTES = 16 * MIB


class TaskFilter(Strict, kw_only=True):
    status: Status | None = None
    capability: Label | None = None
    agent_id: Label | None = None
    source: Label | None = None
    reason: Label | None = None
    trace_id: Label | None = None
    business_key: Label | None = None
    since: Moment | None = None
    until: Moment | None = None


def matching(wanted: TaskFilter, principal: str | None = None) -> QuerySet[TaskState]:
    """Newest first. Each condition is put so that an index serves it."""
    conditions = {
        "status": wanted.status,
        "capability" if wanted.status == "manual" else "task__target_capability": wanted.capability,
        "agent_id": wanted.agent_id,
        "reason": wanted.reason,
        "task__principal": principal,
        "task__trace_id": wanted.trace_id,
        "task__business_key": wanted.business_key,
        "task__created_at__gte": in_utc(wanted.since, "since"),
        "task__created_at__lt": in_utc(wanted.until, "until"),
    }
    states = TaskState.objects.filter(**{name: value for name, value in conditions.items() if value is not None})
    if wanted.source:
        by_agent = Q(task__source=wanted.source) & ~Q(task__source=F("task__principal"))
        states = states.filter(by_agent | Q(task__principal=wanted.source, task__source=wanted.source))
    return states.order_by("-pk")


async def page(states: QuerySet[TaskState], before: int | None, limit: int) -> tuple[list[Task], int | None]:
    """The tasks and the next cursor. A page of large tasks ends early."""
    size = sum((_bytes(column) for column in ("task__context", "task__metadata", "result")), _bytes("task__payload"))
    rest = states if before is None else states.filter(pk__lt=before)
    rows = await in_thread(lambda: list(rest.annotate(size=size).values_list("pk", "size")[: limit + 1]))
    seqs, room = list[int](), PAGE_BYTES
    for seq, taken in rows[:limit]:
        if room <= 0:
            break
        seqs.append(seq)
        room -= taken
    found = await tasks.by_seq(seqs)
    return [found[seq] for seq in seqs if seq in found], seqs[-1] if len(rows) > len(seqs) else None


def _bytes(column: str) -> Coalesce:
    return Coalesce(Func(column, function="octet_length", output_field=IntegerField()), 0)
