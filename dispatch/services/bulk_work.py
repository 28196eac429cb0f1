"""Carries out bulk actions, a chunk at a time.

A chunk's tasks change in one commit and its counts in the next. If the worker dies between the two, the chunk is run
again, and finds that its tasks have moved on: they are then counted as skipped, and not acted on twice.
"""

import asyncio
import logging
import time

import msgspec
from django.db import transaction
from msgspec.structs import replace

from dispatch.models import BulkChunk, BulkJob
from dispatch.rules.operator import Resolution
from dispatch.rules.problems import Problem
from dispatch.rules.task import Task
from dispatch.services import bulk, resolving, task_lists, tasks
from dispatch.store import database, locks, runtime
from dispatch.store.index import index

log = logging.getLogger(__name__)
_TURN_SECONDS = 0.25
_EXAMPLES = 20
Skip = tuple[str | None, Problem]  # with the task's id


def run(job_id: int) -> None:
    """The RQ job. It takes a short turn and leaves a successor, so that other jobs get theirs."""
    if take_turn(job_id):
        bulk.prompt(job_id)


def take_turn(job_id: int) -> bool:
    """Whether more is left. False as well if another worker is at it."""
    end = time.monotonic() + _TURN_SECONDS
    with locks.exclusively(f"bulk:{job_id}") as held:
        chunks = BulkChunk.objects.filter(job=job_id).select_related("job").order_by("number")
        while held and (chunk := chunks.first()):
            if time.monotonic() > end:
                return True
            _count(chunk, runtime.call(_handle(chunk)))
    return False


async def _handle(chunk: BulkChunk) -> list[Skip]:
    job, revisions = chunk.job, dict(zip(chunk.seqs, chunk.revisions, strict=True))
    arguments = msgspec.json.decode(job.arguments, type=dict[str, msgspec.Raw])
    resolution = None
    if job.action != "cancel":
        resolution = msgspec.json.decode(
            msgspec.json.encode({"action": job.action, "note": job.note, **arguments}), type=Resolution
        )

    async def act(task: Task) -> Skip | None:
        try:
            if resolution:
                await resolving.resolve(job.actor, task, replace(resolution, revision=revisions[task.state.seq]))
            else:
                await tasks.cancel_as(job.actor, task)
        except Problem as problem:
            return task.request.task_id, problem
        except database.UNAVAILABLE:
            raise
        except Exception:  # one bad task must not hold up the job for ever
            log.exception("Bulk job %s failed on a task", job.pk, extra={"task_id": task.request.task_id})
            return task.request.task_id, Problem("internal_error", "Something went wrong. The worker's log says what.")
        return None

    await index.refresh()  # the operator may have mended an allow-list or a schema a moment ago
    skips, rest = list[Skip](), chunk.seqs
    while rest:
        found, taken = await task_lists.load_some(rest)
        skips += filter(None, await asyncio.gather(*map(act, found)))
        skips += [(None, Problem("not_found", "The task has been removed."))] * (taken - len(found))
        rest = rest[taken:]
    return skips


@transaction.atomic
def _count(chunk: BulkChunk, skips: list[Skip]) -> None:
    job = BulkJob.objects.select_for_update().defer("arguments").get(pk=chunk.job_id)
    job.done += len(chunk.seqs) - len(skips)
    for task_id, problem in skips:
        skip = job.skips.setdefault(problem.code, {"count": 0, "detail": problem.detail, "task_ids": []})
        skip["count"] += 1
        if task_id and len(skip["task_ids"]) < _EXAMPLES:
            skip["task_ids"].append(task_id)
    job.save(update_fields=["done", "skips"])
    chunk.delete()
    if job.status == "running" and not job.chunks.exists():
        bulk.end(job, "finished", job.actor)
