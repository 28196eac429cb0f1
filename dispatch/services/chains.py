"""What a task takes over from its parent."""

from dispatch.models import Principal
from dispatch.rules.problems import Problem
from dispatch.store import tasks
from dispatch.store.arrivals import Arrival
from dispatch.store.index import index


async def adopt(principal: Principal, child: Arrival, parent_task_id: str, names_source: bool) -> None:
    found = await tasks.find(parent_task_id)
    if found is None or not (principal.admin or found.task.involves(principal.name)):
        raise Problem("not_found", "`parent_task_id` is no task that this principal submitted or serves.")
    parent, above = found.task, found.task.request
    if parent.state.status == "cancelled":
        raise Problem("parent_cancelled", "The parent task was cancelled, so no more work may start under it.")
    if above.depth >= index.settings.max_depth:
        limit = f"The chain is already {above.depth} tasks deep ({' → '.join(above.path[-4:])})"
        raise Problem("depth_exceeded", f"{limit}; look for a loop, or raise `max_depth`.")
    child.parent_task_id, child.root_task_id = above.task_id, above.root_task_id or above.task_id
    child.trace_id, child.tenant = above.trace_id, child.tenant or above.tenant
    child.depth, child.path = above.depth + 1, [*above.path, parent.state.agent_id or above.source]
    if not names_source and parent.attempts and parent.attempts[-1].owner == principal.name:
        child.source = parent.attempts[-1].agent_id
