"""Starting and stopping bulk actions. `bulk_work` carries them out."""

import contextlib
from typing import Annotated, Literal

import msgspec
from django.db import connection, transaction
from django.db.models.functions import Now
from msgspec import Meta
from msgspec.structs import replace
from redis import RedisError

from audit.recording import record
from dispatch.models import BulkJob
from dispatch.rules import documents
from dispatch.rules.operator import Action, Resolution, checked_result
from dispatch.rules.problems import Problem
from dispatch.rules.task import FINAL, STATUSES
from dispatch.rules.values import LEFT_OUT, MAX_BATCH, CapabilityName, Name, Strict, Text
from dispatch.services import task_lists
from dispatch.services.task_lists import TaskFilter
from dispatch.store import clock, jobs
from dispatch.store.paging import newest_first

CHUNK = 250
_OUTSIDE_THE_QUEUE = {
    "cancel": tuple(status for status in STATUSES if status not in FINAL),
    "replay": ("failed", "cancelled"),
}
_NOTE_MATCHES = """
    with chunks as (
        insert into dispatch_bulkchunk (job_id, number, seqs, revisions)
        select %(job)s, number, array_agg(seq order by seq), array_agg(revision order by seq) from (
            select seq, revision, (row_number() over (order by seq) - 1) / %(chunk)s as number
            from dispatch_taskstate state join dispatch_task task using (seq)
            where state.status = any(%(statuses)s) and {where}
        ) matches group by number
        returning cardinality(seqs) as size
    )
    select coalesce(sum(size), 0) from chunks
"""


class Order(Strict, kw_only=True):
    """It has no `confirm_not_executed`: nobody can vouch for tasks that they have not looked at."""

    action: Action | Literal["cancel"]
    filter: TaskFilter | None = None
    task_ids: Annotated[list[Name], Meta(min_length=1, max_length=MAX_BATCH)] | None = None
    note: Text = ""
    agent_id: Name | None = None
    target_capability: CapabilityName | None = None
    result: msgspec.Raw = LEFT_OUT


def statuses_for(action: str) -> tuple[str, ...]:
    return _OUTSIDE_THE_QUEUE.get(action, ("manual",))


def start(actor: str, order: Order) -> BulkJob:
    """Notes which tasks match now, and has the workers act on them. The caller has checked `actor`'s right."""
    arguments, wanted = _checked_arguments(order), _checked_filter(order)
    where, values = task_lists.matching(wanted).where()
    described = msgspec.to_builtins(wanted)
    if order.task_ids:
        described["task_ids"] = order.task_ids
        where += " and task.task_id = any(%(task_ids)s)"
    with transaction.atomic(), connection.cursor() as cursor:
        job = BulkJob.objects.create(
            action=order.action, actor=actor, note=order.note, filter=described, arguments=arguments
        )
        values |= {"job": job.pk, "chunk": CHUNK, "statuses": list(statuses_for(order.action))}
        cursor.execute(_NOTE_MATCHES.format(where=where), values | {"task_ids": order.task_ids})
        (job.total,) = cursor.fetchone()
        job.save(update_fields=["total"])
        about = {"job": job.pk, "action": job.action, "note": job.note, "filter": job.filter, "total": job.total}
        record("bulk.started", actor, capability=wanted.capability, detail=about)
        if not job.total:
            end(job, "finished", actor)
    if job.total:
        with contextlib.suppress(RedisError):  # upkeep picks the job up
            prompt(job.pk)
    return job


def find(job_id: int) -> BulkJob:
    if (job := BulkJob.objects.defer("arguments").filter(pk=job_id).first()) is None:
        raise Problem("not_found", "No bulk job has this id. Old ones are removed after the retention period.")
    return job


def page(before: int | None, limit: int) -> tuple[list[BulkJob], int | None]:
    return newest_first(BulkJob.objects.defer("arguments"), before, limit)


@transaction.atomic
def stop(actor: str, job_id: int) -> BulkJob:
    """A chunk that is under way still finishes, and is counted."""
    job = BulkJob.objects.select_for_update().get(pk=find(job_id).pk)
    if job.status != "running":
        raise Problem("wrong_state", f"The bulk job has already {job.status}.")
    end(job, "stopped", actor)
    return job


def end(job: BulkJob, status: str, actor: str) -> None:
    """Call it in a transaction that holds the job's row."""
    job.status, job.finished_at, job.arguments = status, clock.now(), "{}"
    job.save(update_fields=["status", "finished_at", "arguments"])
    job.chunks.all().delete()
    skipped = {code: skip["count"] for code, skip in job.skips.items()}
    record(f"bulk.{status}", actor, detail={"job": job.pk, "action": job.action, "done": job.done, "skipped": skipped})


def prompt(job_id: int) -> None:
    """Raises `RedisError`."""
    BulkJob.objects.filter(pk=job_id).update(prompted_at=Now())
    jobs.enqueue("bulk", "dispatch.services.bulk_work.run", job_id)


def _checked_arguments(order: Order) -> str:
    given = {name: value for name in ("agent_id", "target_capability", "result") if (value := getattr(order, name))}
    Resolution(action=order.action, **given).check()  # type: ignore[arg-type]
    if order.result:
        given["result"] = checked_result(order.result)
    return documents.encode(given).decode()


def _checked_filter(order: Order) -> TaskFilter:
    if order.filter is None and order.task_ids is None:
        raise Problem("invalid_request", "Give `filter` or `task_ids`. An empty `filter` means every task.")
    wanted, statuses = order.filter or TaskFilter(), statuses_for(order.action)
    if wanted.status not in (None, *statuses):
        applies = f"`{order.action}` applies only to tasks that are {' or '.join(statuses)}"
        raise Problem("invalid_request", f"`filter.status`: {applies}.")
    return replace(wanted, status="manual") if statuses == ("manual",) else wanted
