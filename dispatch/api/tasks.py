"""Tasks and traces."""

import asyncio
import contextlib
from typing import Annotated, Any

from msgspec import Meta, Struct

from dispatch.api import batches, shapes
from dispatch.api.handler import as_problem
from dispatch.api.messages import Request, Response
from dispatch.api.routes import Limit, Page, Serial, SerialPaging, read_body, read_json, route, serial_page
from dispatch.rules import documents
from dispatch.rules.operator import Resolution
from dispatch.rules.requests import Receipt, Submission, Wait
from dispatch.rules.tracing import trace_id_of
from dispatch.rules.values import MAX_BATCH, MIB, Strict
from dispatch.services import intake, receipts, resolving, task_lists, tasks
from dispatch.services.receipts import Acknowledgement
from dispatch.services.task_lists import TaskFilter
from dispatch.services.task_views import TaskGlimpse, TaskView, describe_all

_SEEN_TASK = Annotated[Any, shapes.any_of(TaskView, TaskGlimpse)]


class Waiting(Strict, kw_only=True):
    wait: Wait = 0


class Batch(Strict):
    tasks: Annotated[list[Submission], Meta(max_length=MAX_BATCH)]


class BatchReply(Struct):
    items: list[Annotated[Any, shapes.any_of(TaskView, TaskGlimpse, shapes.Problem)]]
    next: None


class TaskQuery(TaskFilter, kw_only=True):
    cursor: Serial | None = None
    limit: Limit = 100


@route("POST", "tasks", who="key", returns=_SEEN_TASK, status=201, max_body=3 * MIB)
async def submit_task(request: Request, body: Submission, query: Waiting) -> Response:
    """Submit a task. A duplicate answers 200 with the first task."""
    principal, trace_id = request.principal, trace_id_of(request.header(b"traceparent"))
    if body.task_id is None and (key := request.header(b"idempotency-key")):
        body.task_id = intake.id_from_key(principal, key)
    if query.wait:
        admitted = await request.while_connected(tasks.submit_and_wait(principal, body, query.wait, trace_id))
        view = await tasks.present(principal, admitted.task)
    else:
        admitted = await intake.submit(principal, body, trace_id)
        view = await tasks.present_admitted(principal, admitted)
    return Response.json(view, 201 if admitted.created else 200)


@route("POST", "tasks/batch", who="key", returns=BatchReply, max_body=32 * MIB, body_schema=Batch)
async def submit_batch(request: Request, body: bytes) -> Page[Any]:
    """Submit up to 1,000 tasks. `items` holds a task or a problem for each, in order."""
    principal, trace_id = request.principal, trace_id_of(request.header(b"traceparent"))

    async def one(sent: bytes) -> Any:
        try:
            admitted = await intake.submit(principal, read_json(sent, Submission), trace_id)
            return await tasks.present_admitted(principal, admitted)
        except Exception as error:
            return (await as_problem(error, request)).document()

    return Page([item for group in batches.groups(body) for item in await asyncio.gather(*map(one, group))])


@route("GET", "tasks", who="key")
async def list_tasks(request: Request, query: TaskQuery) -> Page[TaskView]:
    """List this principal's tasks, or for an admin all, newest first."""
    states = task_lists.matching(query, None if request.principal.admin else request.principal.name)
    found, cursor = await task_lists.page(states, query.cursor, query.limit)
    return serial_page(await describe_all(found), cursor)


@route("GET", "tasks/<task_id>", who="key", returns=_SEEN_TASK)
async def get_task(request: Request, task_id: str, query: Waiting) -> TaskView | TaskGlimpse:
    """Read a task. `wait` returns as soon as it is final or `manual`."""
    reading = tasks.get(request.principal, task_id, query.wait)
    task = await (request.while_connected(reading) if query.wait else reading)
    return await tasks.present(await request.authenticate(), task)


@route("POST", "tasks/<task_id>/cancel", who="key", returns=TaskView)
async def cancel_task(request: Request, task_id: str) -> TaskView | TaskGlimpse:
    """Cancel a task that is not yet final."""
    return await tasks.present(request.principal, await tasks.cancel(request.principal, task_id))


@route("POST", "tasks/<task_id>/receipt", who="key", max_body=8 * MIB, body_schema=Receipt)
async def send_receipt(request: Request, task_id: str, body: bytes) -> Acknowledgement:
    """Report on an attempt that was accepted or claimed."""
    # An outcome is recorded whatever it holds, so NaN and bad text are escaped rather than refused.
    with contextlib.suppress(*documents.UNREADABLE):
        body = documents.repaired(body.decode("utf-8-sig", "replace")).encode()
    return await receipts.receive(request.principal, task_id, read_body(body, Receipt))


@route("POST", "tasks/<task_id>/resolve", who="admin", returns=TaskView, max_body=3 * MIB)
async def resolve_task(request: Request, task_id: str, body: Resolution) -> TaskView | TaskGlimpse:
    """Act on a task in the operator queue, or replay a failed or cancelled one."""
    task = await resolving.resolve(request.principal.name, await tasks.find(task_id), body)
    return await tasks.present(request.principal, task)


@route("GET", "traces/<path:trace_id>", who="key")
async def get_trace(request: Request, trace_id: str, query: SerialPaging) -> Page[TaskView]:
    """List the tasks of a trace, newest first."""
    return await list_tasks(request, TaskQuery(trace_id=trace_id, cursor=query.cursor, limit=query.limit))


@route("POST", "traces/<path:trace_id>/cancel", who="key")
async def cancel_trace(request: Request, trace_id: str) -> dict[str, int]:
    """Cancel this principal's unfinished tasks in a trace, or for an admin all of them."""
    principal = request.principal
    return {
        "cancelled": await tasks.cancel_trace(principal.name, trace_id, None if principal.admin else principal.name)
    }
