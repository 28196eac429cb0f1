"""Transitions that start and end attempts."""

import random
from datetime import datetime, timedelta

from msgspec.structs import replace

from audit.redaction import mask
from dispatch.rules import documents, moves
from dispatch.rules.moves import World
from dispatch.rules.outcomes import Outcome
from dispatch.rules.policy import Policy
from dispatch.rules.task import FINAL, Attempt, Change, State, Task, next_revision

MAX_ERROR_CHARACTERS = 2000
JITTER = 0.3


def start(task: Task, attempt: Attempt) -> Change:
    state = next_revision(task)
    state.status, state.reason, state.due_at = "running", None, None
    state.agent_id, state.attempt_count = attempt.agent_id, attempt.number
    state.round_started_at = state.round_started_at or attempt.started_at
    return Change(task, state, "attempt.started", attempt)


def settle(task: Task, attempt: Attempt, outcome: Outcome, world: World, now: datetime) -> Change | None:
    """Records what became of an attempt, from a reply, a receipt or the reaper. None: nothing is new."""
    policy = world.policy(attempt.capability)
    if attempt.finished_at is not None:
        return _late(task, attempt, outcome, policy, now)
    if outcome.kind == "accepted":
        return _await_receipt(task, attempt, outcome, policy, now)
    state = next_revision(task)
    ended = replace(attempt, outcome=outcome.kind, finished_at=now, expires_at=None, error=_error(outcome, policy))
    ended.agent_status = outcome.status or attempt.agent_status
    if state.status in FINAL:
        ended.evidence = _evidence(outcome, policy) if outcome.kind == "succeeded" else None
    elif outcome.kind == "succeeded":
        _succeed(state, outcome, now)
    else:
        state.error = ended.error
        state.tried = [*(agent_id for agent_id in state.tried if agent_id != attempt.agent_id), attempt.agent_id]
        _recover(task, state, ended, policy, world, now)
    return Change(task, state, "attempt.finished", ended)


def is_repeat(attempt: Attempt, outcome: Outcome, policy: Policy) -> bool:
    """Whether this ended attempt has already recorded the same answer."""
    if attempt.evidence is not None:
        return attempt.evidence == _evidence(outcome, policy)
    return attempt.outcome == outcome.kind


def backoff_ms(spent: int, policy: Policy, luck: float) -> float:
    """`luck` is the share of the jitter, from 0 to 1."""
    doubled: int = policy.backoff_base_ms * 2 ** min(spent - 1, 40)
    return min(doubled * (1 + JITTER * luck), policy.backoff_cap_ms)


def _recover(task: Task, state: State, attempt: Attempt, policy: Policy, world: World, now: datetime) -> None:
    if attempt.outcome == "refused":
        since = state.since
        moves.wait(state, None, None, now)
        state.since = since
        return
    state.spent += 1
    if attempt.outcome == "rejected":
        return moves.give_up(state, "rejected", now)
    if attempt.outcome == "unknown" and (attempt.side_effect or policy.side_effect):
        state.effect_possible, state.pinned_agent, state.pinned_endpoint = True, attempt.agent_id, attempt.endpoint
        if not (attempt.idempotent and world.is_idempotent(attempt.agent_id, attempt.endpoint)):
            return moves.park(state, "outcome_unknown", now)
    due = now + timedelta(milliseconds=backoff_ms(state.spent, policy, random.random()))
    if policy.retry_for_ms is None:
        exhausted = state.spent >= policy.max_attempts
    else:
        end = (state.round_started_at or now) + timedelta(milliseconds=policy.retry_for_ms)
        exhausted, due = now >= end, min(due, end)
    if exhausted:
        return moves.exhaust(task, state, "attempts_exhausted", world, now)
    state.retry_count += 1
    return moves.wait(state, "backoff", due, now)


def _await_receipt(task: Task, attempt: Attempt, outcome: Outcome, policy: Policy, now: datetime) -> Change:
    wait_ms = min(outcome.wait_ms or policy.receipt_timeout_ms, policy.receipt_timeout_ms)
    accepted = replace(attempt, outcome="accepted", expires_at=now + timedelta(milliseconds=wait_ms))
    accepted.agent_status = outcome.status or attempt.agent_status
    accepted.reference = outcome.reference or attempt.reference
    return Change(task, next_revision(task), None if attempt.outcome else "attempt.accepted", accepted)


def _late(task: Task, attempt: Attempt, outcome: Outcome, policy: Policy, now: datetime) -> Change | None:
    """A success counts from any attempt. Any other late answer is only evidence."""
    evidence = _evidence(outcome, policy)
    if outcome.kind == "accepted" or is_repeat(attempt, outcome, policy):
        return None
    if outcome.kind != "succeeded" and (outcome.cause != "agent" or attempt.evidence is not None):
        return None
    state = next_revision(task)
    if outcome.kind == "succeeded" and state.status not in FINAL:
        _succeed(state, outcome, now)
        state.agent_id = attempt.agent_id
    return Change(
        task, state, "attempt.late_answer", replace(attempt, evidence=evidence), detail={"answer": outcome.kind}
    )


def _succeed(state: State, outcome: Outcome, now: datetime) -> None:
    moves.finish(state, "succeeded", "result_not_kept" if outcome.result is None else None, now)
    state.result, state.error = outcome.result, outcome.error


def _error(outcome: Outcome, policy: Policy) -> str | None:
    return None if outcome.error is None else mask(outcome.error, MAX_ERROR_CHARACTERS, policy.redact)


def _evidence(outcome: Outcome, policy: Policy) -> str:
    answer = {"outcome": outcome.kind, "result": documents.raw(outcome.result), "error": _error(outcome, policy)}
    return documents.encode(answer).decode()
