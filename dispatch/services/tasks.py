"""What a producer does with its tasks: submit and wait, read, cancel."""

import asyncio
import contextlib

from dispatch import models
from dispatch.models import Principal
from dispatch.rules import ids, lifecycle
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Submission
from dispatch.rules.task import AT_REST, FINAL, Task
from dispatch.services import intake
from dispatch.services.task_views import TaskGlimpse, TaskView, describe, describe_all
from dispatch.store import clock, database, loop, tasks, transitions, watchers
from dispatch.store.admission import Admitted
from dispatch.store.index import index


def may_see(principal: Principal, task: Task) -> bool:
    return principal.admin or task.request.principal == principal.name


async def present(principal: Principal, task: Task) -> TaskView | TaskGlimpse:
    if not may_see(principal, task):
        return TaskGlimpse(task.request.task_id, task.state.status)
    return (await describe_all([task]))[0]


async def present_admitted(principal: Principal, admitted: Admitted) -> TaskView | TaskGlimpse:
    """A task that was stored a moment ago needs no look at what holds it back."""
    return describe(admitted.task) if admitted.created else await present(principal, admitted.task)


async def find(task_id: str) -> Task:
    """With no access check, for operators."""
    if (found := await tasks.find(task_id)) is None:
        raise _unknown()
    return found.task


async def get(principal: Principal, task_id: str, wait: float = 0) -> Task:
    """Waits up to `wait` seconds for the task to be final or manual. Show it through `present`."""
    with watchers.rested.watch(task_id) as rested:
        found = await tasks.find(task_id)
        if found is None or not (may_see(principal, found.task) or await _sent_duplicate(principal, found)):
            raise _unknown()
        if found.task.request.task_id == task_id or not wait:
            return await _until_rested(found.task, rested, wait)
    return await get(principal, found.task.request.task_id, wait)


async def submit_and_wait(
    principal: Principal, submission: Submission, wait: float, ambient_trace_id: str | None = None
) -> Admitted:
    task_id = submission.task_id = submission.task_id or ids.task_id()
    with watchers.rested.watch(task_id) as rested:
        task, created = await intake.submit(principal, submission, ambient_trace_id)
        # The task is committed, so a failure from here on must not hide that.
        with contextlib.suppress(*database.UNAVAILABLE):
            task = await (_until_rested(task, rested, wait) if created else get(principal, task_id, wait))
    return Admitted(task, created)


async def cancel(principal: Principal, task_id: str) -> Task:
    task = await get(principal, task_id)
    if not may_see(principal, task):
        raise Problem("not_allowed", "Another principal sent this work first, and only it may cancel the task.")
    return await cancel_as(principal.name, task)


async def cancel_as(actor: str, task: Task) -> Task:
    return await transitions.transact(task, lambda task: lifecycle.cancel(task, actor, index, clock.now()))


async def cancel_trace(actor: str, trace_id: str, principal: str | None = None) -> int:
    """Cancels the trace's unfinished tasks, or one principal's among them. Returns how many."""
    unfinished = models.TaskState.objects.filter(task__trace_id=trace_id, finished_at=None).order_by("pk")
    if principal is not None:
        unfinished = unfinished.filter(task__principal=principal)
    count = 0
    # Again until none is left: a running task may have started children meanwhile.
    while seqs := await loop.in_thread(lambda: list(unfinished.values_list("pk", flat=True)[:100])):
        ended = await transitions.transact_all(
            seqs, lambda task: None if task.state.status in FINAL else lifecycle.cancel(task, actor, index, clock.now())
        )
        count += sum(task.state.status == "cancelled" for task in ended)
    return count


async def _until_rested(task: Task, rested: asyncio.Event, wait: float) -> Task:
    end = asyncio.get_running_loop().time() + wait
    while task.state.status not in AT_REST and (left := end - asyncio.get_running_loop().time()) > 0:
        await loop.wait_for(rested, left)
        rested.clear()
        task = await find(task.request.task_id)
    return task


async def _sent_duplicate(principal: Principal, found: tasks.Found) -> bool:
    aliases = models.Task.objects.filter(alias_of=found.task.request.task_id, principal=principal.name)
    return found.principal == principal.name or await loop.in_thread(aliases.exists)


def _unknown() -> Problem:
    return Problem("not_found", "No task of yours has this id. Finished tasks are removed after the retention period.")
