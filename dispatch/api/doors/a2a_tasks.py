"""Tasks and problems in A2A's terms."""

from a2a import types
from a2a.types import TaskState
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE

from dispatch.api.doors.visit import View, explain, state_of
from dispatch.api.routes import Limit, Serial
from dispatch.models import Principal
from dispatch.rules.problems import Problem
from dispatch.rules.remote_skills import TASK_KEY
from dispatch.rules.task import FINAL
from dispatch.rules.values import convert
from dispatch.services import task_lists
from dispatch.services.task_views import TaskView, describe_all
from dispatch.transports.a2a_parts import to_part

# `manual` is not INPUT_REQUIRED, which asks the caller for a message: it is our operator who must act.
STATES = {
    "pending": TaskState.TASK_STATE_SUBMITTED,
    "running": TaskState.TASK_STATE_WORKING,
    "retry": TaskState.TASK_STATE_WORKING,
    "manual": TaskState.TASK_STATE_WORKING,
    "succeeded": TaskState.TASK_STATE_COMPLETED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}
_ERRORS = {"not_found": errors.TaskNotFoundError, "already_final": errors.TaskNotCancelableError}


def as_task(view: View, with_result: bool = True) -> types.Task:
    state = state_of(view)
    task = types.Task(id=view.task_id, context_id=state.get("trace_id", view.task_id), metadata={TASK_KEY: state})
    task.status.state = STATES[view.status]
    if isinstance(view, TaskView) and view.finished_at is not None:
        task.status.timestamp.FromDatetime(view.finished_at)
    if isinstance(view, TaskView) and view.status == "succeeded" and view.error is None:
        if with_result:
            task.artifacts.add(artifact_id="result", name="result", parts=[to_part(bytes(view.result).decode())])
    else:
        hint = "" if view.status in FINAL else " Follow it with GetTask or SubscribeToTask."
        message = task.status.message
        message.message_id = f"{view.task_id}:{view.status}:{state.get('reason')}"
        message.task_id, message.context_id, message.role = task.id, task.context_id, types.Role.ROLE_AGENT
        message.parts.add(text=explain(view) + hint)
    return task


def as_events(view: View) -> list[types.TaskArtifactUpdateEvent | types.TaskStatusUpdateEvent]:
    task = as_task(view)
    results = [
        types.TaskArtifactUpdateEvent(task_id=task.id, context_id=task.context_id, artifact=artifact, last_chunk=True)
        for artifact in task.artifacts
    ]
    status = types.TaskStatusUpdateEvent(
        task_id=task.id, context_id=task.context_id, status=task.status, metadata=task.metadata
    )
    return [*results, status]


async def list_tasks(principal: Principal, params: types.ListTasksRequest) -> types.ListTasksResponse:
    """The principal's own tasks, newest first."""
    if params.HasField("status_timestamp_after"):
        raise errors.UnsupportedOperationError("Filter by `contextId` or `status`; `statusTimestampAfter` is not kept.")
    statuses = [
        status for status, state in STATES.items() if params.status in (state, TaskState.TASK_STATE_UNSPECIFIED)
    ]
    filters = {"trace_id": params.context_id or None, "status": statuses[0] if len(statuses) == 1 else None}
    search = task_lists.matching(convert(filters, task_lists.TaskFilter, field="contextId"), principal.name)
    size = convert(params.page_size or DEFAULT_LIST_TASKS_PAGE_SIZE, Limit, field="pageSize")
    before = convert(params.page_token or None, Serial | None, strict=False, field="pageToken")
    found, cursor = await task_lists.page(search, before, size)
    views = await describe_all([task for task in found if task.state.status in statuses])
    return types.ListTasksResponse(
        tasks=[as_task(view, params.include_artifacts) for view in views],
        next_page_token=str(cursor or ""),
        page_size=size,
        total_size=len(views),  # counting all would read the whole history
    )


def as_error(problem: Problem) -> errors.A2AError:
    ours = problem.status >= 500 or problem.status == 429  # the same request may succeed later
    kind = _ERRORS.get(problem.code, errors.InternalError if ours else errors.InvalidParamsError)
    return kind(f"{problem.code}: {problem.detail}", {"code": problem.code, "status": str(problem.status)})
