"""Tasks as every interface shows them."""

from datetime import datetime
from typing import Any

from msgspec import Raw, Struct

from dispatch.rules.documents import raw
from dispatch.rules.offers import Load, Wanted
from dispatch.rules.scoring import describe_candidates
from dispatch.rules.task import WAITING, Attempt, Task
from dispatch.store import clock, queue
from dispatch.store.index import index


class AttemptView(Struct, gc=False):
    attempt_id: str
    agent_id: str
    capability: str
    outcome: str | None
    started_at: datetime
    finished_at: datetime | None
    duration_ms: float | None
    agent_status: int | None
    error: str | None
    evidence: Raw
    candidates: list[dict[str, Any]]


class TaskView(Struct, gc=False):
    task_id: str
    status: str
    reason: str | None
    result: Raw
    error: str | None
    effect_possible: bool
    target_capability: str
    capability: str
    version: str | None
    fallback_path: list[str]
    agent_id: str | None
    retry_count: int
    source: str
    tenant: str | None
    payload: Raw
    context: Raw
    metadata: Raw
    skills: list[str]
    priority: int
    business_key: str | None
    trace_id: str
    parent_task_id: str | None
    replay_of: str | None
    depth: int
    path: list[str]
    claimed_by: str | None
    revision: int
    run_at: datetime | None
    due_at: datetime | None
    deadline: datetime | None
    created_at: datetime
    finished_at: datetime | None
    attempts: list[AttemptView]


class TaskGlimpse(Struct):
    """All that a duplicate's sender sees of another principal's task."""

    task_id: str
    status: str


_NULL = Raw(b"null")


async def describe_all(tasks: list[Task]) -> list[TaskView]:
    """Like `describe`, and looks up what holds any waiting task back."""
    load = await queue.current_load() if any(task.state.status in WAITING for task in tasks) else None
    return [describe(task, load) for task in tasks]


def describe(task: Task, load: Load | None = None) -> TaskView:
    request, state = task.request, task.state
    return TaskView(
        task_id=request.task_id,
        status=state.status,
        reason=reason(task, load),
        result=raw(state.result) or _NULL,
        error=state.error,
        effect_possible=state.effect_possible,
        target_capability=request.target_capability,
        capability=state.capability,
        version=state.version,
        fallback_path=[*state.fallback_path, state.capability] if state.fallback_path else [],
        agent_id=index.operator_id if state.status == "manual" else state.agent_id,
        retry_count=state.retry_count,
        source=request.source,
        tenant=request.tenant,
        payload=Raw(request.payload),
        context=raw(request.context) or _NULL,
        metadata=raw(request.metadata) or _NULL,
        skills=request.skills,
        priority=request.priority,
        business_key=request.business_key,
        trace_id=request.trace_id,
        parent_task_id=request.parent_task_id,
        replay_of=request.replay_of,
        depth=request.depth,
        path=request.path,
        claimed_by=state.claimed_by,
        revision=state.revision,
        run_at=request.run_at,
        due_at=state.due_at,
        deadline=state.deadline,
        created_at=request.created_at,
        finished_at=state.finished_at,
        attempts=[_describe_attempt(attempt) for attempt in task.attempts],
    )


def reason(task: Task, load: Load | None) -> str | None:
    """Why the task waits, or ended as it did. What holds a due task back changes by the moment, so it is not stored."""
    state = task.state
    if state.status == "running" and task.attempts:
        attempt = task.attempts[-1]
        return "offered" if attempt.offered else "awaiting_receipt" if attempt.outcome else "delivering"
    if state.status not in WAITING or (state.due_at is not None and state.due_at > clock.now()):
        return state.reason
    policy = index.policy(state.capability)
    if policy.paused:
        return "paused"
    if load is None:
        return "queued"
    shortlist = index.shortlist(Wanted(state.capability, state.version, task.request.tenant, state.pinned_agent))
    if not shortlist.has_somebody(load):
        return "waiting_for_agent"
    if policy.max_concurrency and load.capabilities[state.capability] >= policy.max_concurrency:
        return "concurrency_limit"
    if not shortlist.room(load, 1):
        return "agents_busy"
    return "rate_limited" if policy.rate_limit else "queued"


def _describe_attempt(attempt: Attempt) -> AttemptView:
    return AttemptView(
        attempt_id=attempt.attempt_id,
        agent_id=attempt.agent_id,
        capability=attempt.capability,
        outcome=attempt.outcome,
        started_at=attempt.started_at,
        finished_at=attempt.finished_at,
        duration_ms=attempt.duration_ms,
        agent_status=attempt.agent_status,
        error=attempt.error,
        evidence=raw(attempt.evidence) or _NULL,
        candidates=describe_candidates(attempt.candidates),
    )
