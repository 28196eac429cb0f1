"""The few ways in which a task's state moves. Each edits a copy from `next_revision`; the transitions combine them."""

from datetime import datetime
from typing import Protocol

from dispatch.rules.policy import Policy
from dispatch.rules.task import State, Task


class World(Protocol):
    """What a transition needs to know of the live configuration."""

    @property
    def operator_id(self) -> str: ...

    def policy(self, capability: str) -> Policy: ...

    def is_idempotent(self, agent_id: str, endpoint: str | None) -> bool: ...

    def may_fall_back(self, task: Task, capability: str) -> bool: ...


def finish(state: State, status: str, reason: str | None, now: datetime) -> None:
    state.status, state.reason, state.finished_at, state.since, state.due_at = status, reason, now, now, None


def park(state: State, reason: str, now: datetime) -> None:
    """Hands the task to the operator queue."""
    state.status, state.reason, state.since, state.due_at = "manual", reason, now, None


def wait(state: State, reason: str | None, until: datetime | None, now: datetime) -> None:
    """Queues the task. `reason` says why it must wait `until` then, if it must."""
    later = until is not None and until > now
    state.status = "retry" if state.retry_count else "pending"
    state.reason, state.due_at = (reason, until) if later else (None, None)
    state.since, state.claimed_by = state.due_at or now, None


def give_up(state: State, reason: str, now: datetime) -> None:
    """Fails the task, unless it may have had its effect: only a success or a person settles that."""
    if state.effect_possible:
        park(state, "outcome_unknown", now)
    else:
        finish(state, "failed", reason, now)


def new_round(state: State) -> None:
    state.retry_count += state.spent > 0
    state.spent, state.tried, state.round_started_at = 0, [], None


def switch(state: State, capability: str, world: World, until: datetime | None, now: datetime) -> None:
    """Addresses the task to another capability, under that one's own version and approval."""
    policy = world.policy(capability)
    state.capability, state.version, state.pinned_agent = capability, policy.default_version, None
    if policy.requires_approval:
        park(state, "needs_approval", now)
        state.due_at = until
    else:
        wait(state, "held", until, now)


def exhaust(task: Task, state: State, reason: str, world: World, now: datetime) -> None:
    """The present capability has had its chance: try the next fallback, or else stop."""
    if state.effect_possible:
        return park(state, "outcome_unknown", now)
    visited = [*state.fallback_path, state.capability]
    first, reason = visited[0], state.left_for or reason
    policy = world.policy(first)
    for capability in policy.fallback:
        if capability not in visited and world.may_fall_back(task, capability):
            state.fallback_path, state.left_for = visited, reason
            new_round(state)
            return switch(state, capability, world, None, now)
    if policy.on_exhausted == "fail":
        return finish(state, "failed", reason, now)
    if state.fallback_path:  # the operator queue holds it under the capability that was wanted
        targeted = first == task.request.target_capability
        state.version = task.request.target_version if targeted else policy.default_version
        state.capability, state.fallback_path, state.left_for = first, [], None
    return park(state, reason, now)
