"""A task as the rules see it. Field names match the columns that hold them."""

from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

Status = Literal["pending", "running", "retry", "manual", "succeeded", "failed", "cancelled"]
QueueReason = Literal["no_agent", "attempts_exhausted", "outcome_unknown", "needs_approval"]
STATUSES: tuple[str, ...] = get_args(Status)
QUEUE_REASONS: tuple[str, ...] = get_args(QueueReason)
FINAL = frozenset({"succeeded", "failed", "cancelled"})
WAITING = frozenset({"pending", "retry"})
AT_REST = FINAL | {"manual"}


class Request(Struct, omit_defaults=True, gc=False):
    """`payload`, `context` and `metadata` are JSON text."""

    task_id: str
    principal: str
    source: str
    target_capability: str
    payload: str
    priority: int
    trace_id: str
    depth: int
    created_at: datetime
    target_version: str | None = None
    tenant: str | None = None
    context: str | None = None
    metadata: str | None = None
    skills: list[str] = []
    path: list[str] = []
    run_at: datetime | None = None
    business_key: str | None = None
    parent_task_id: str | None = None
    root_task_id: str | None = None
    replay_of: str | None = None

    @property
    def size(self) -> int:
        return len(self.payload) + len(self.context or "") + len(self.metadata or "")


class State(Struct, omit_defaults=True, gc=False):
    """A round is the attempts made for one capability; a fallback or an operator's retry starts a new one."""

    seq: int
    revision: int  # a change applies only to the revision that it was decided on
    status: str
    capability: str
    since: datetime  # when the present wait began; a refusal does not restart it
    attempt_count: int
    retry_count: int
    spent: int  # attempts of this round that count towards `max_attempts`
    effect_possible: bool
    auto_resumed: bool
    has_context: bool
    tried: list[str]  # agents that let this round down, the latest last
    fallback_path: list[str]  # capabilities left behind, the first one first
    reason: str | None = None
    version: str | None = None
    left_for: str | None = None  # why the first capability of `fallback_path` was left
    due_at: datetime | None = None
    deadline: datetime | None = None
    agent_id: str | None = None
    round_started_at: datetime | None = None
    pinned_agent: str | None = None
    pinned_endpoint: str | None = None
    claimed_by: str | None = None
    result: str | None = None  # JSON text
    error: str | None = None
    finished_at: datetime | None = None


class Attempt(Struct, omit_defaults=True, gc=False):
    """`side_effect` and `idempotent` are as they stood when the attempt started."""

    seq: int
    number: int
    attempt_id: str
    agent_id: str
    capability: str
    side_effect: bool
    idempotent: bool
    started_at: datetime
    start_before: datetime
    candidates: str = ""
    owner: str | None = None
    endpoint: str | None = None
    expires_at: datetime | None = None  # set while an offer or a receipt is awaited
    finished_at: datetime | None = None
    outcome: str | None = None
    agent_status: int | None = None
    error: str | None = None
    reference: str | None = None  # a pull agent's `claim_id`, or a remote agent's own id for the work
    evidence: str | None = None  # JSON text of an answer that came too late to count

    @property
    def offered(self) -> bool:
        return self.outcome is None and self.expires_at is not None

    @property
    def duration_ms(self) -> float | None:
        return None if self.finished_at is None else (self.finished_at - self.started_at).total_seconds() * 1000


class Task(Struct, gc=False):
    request: Request
    state: State
    attempts: list[Attempt]

    def involves(self, principal: str) -> bool:
        """Whether the principal submitted the task, or owns an agent that was given it."""
        return self.request.principal == principal or any(attempt.owner == principal for attempt in self.attempts)

    def attempt(self, attempt_id: str) -> Attempt | None:
        return next((attempt for attempt in self.attempts if attempt.attempt_id == attempt_id), None)


class Change(Struct, gc=False):
    """One decided transition. The store applies it, with its audit entry, if `task` is still at the same revision."""

    task: Task
    state: State
    action: str | None  # None: nothing worth an audit entry, such as a `running` receipt
    attempt: Attempt | None = None
    actor: str | None = None  # None: done on behalf of the task's principal
    payload: str | None = None
    detail: dict[str, Any] | None = None

    def applied(self) -> Task:
        """The task as it stands once this is committed."""
        from_before = self.task.attempts
        attempts = from_before
        if attempt := self.attempt:
            attempts = [attempt if old.number == attempt.number else old for old in from_before]
            if attempt.number > self.task.state.attempt_count:
                attempts.append(attempt)
        request = self.task.request if self.payload is None else replace(self.task.request, payload=self.payload)
        return Task(request, self.state, attempts)


def next_revision(task: Task) -> State:
    """A copy of the state for a rule to edit. Its lists are shared, so replace them and never append."""
    return replace(task.state, revision=task.state.revision + 1)
