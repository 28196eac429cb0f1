"""What follows a committed transition: wake-ups, counters and log lines."""

import logging
from collections.abc import Sequence

from dispatch.rules.task import AT_REST, FINAL, WAITING, Attempt, Change
from dispatch.store import bus, spans, standings, tally
from dispatch.store.index import index

log = logging.getLogger("dispatch.tasks")


def announce(changes: Sequence[Change]) -> None:
    rested, offered, work = [], [], False
    for change in changes:
        before, state, attempt = change.task.state, change.state, change.attempt
        if attempt is not None:
            if change.action == "attempt.finished":
                _attempt_finished(change, attempt)
                # A worker knows when it frees a slot itself; it must be told when a receipt does.
                work = work or change.task.attempts[-1].expires_at is not None
            elif attempt.offered:
                offered.append(attempt.agent_id)
        if state.status in WAITING:
            work = True
        elif state.status in AT_REST and state.since != before.since:
            rested.append(change.task.request.task_id)
            _came_to_rest(change)
        if state.retry_count > before.retry_count:
            tally.add("retries", before.capability)
        if len(state.fallback_path) > len(before.fallback_path):
            tally.add("fallbacks", before.capability)
    if work:
        bus.publish("work")
    if rested:
        bus.publish("rested", rested)
    if offered:
        bus.publish("offered", offered)
    spans.export(changes)


def _attempt_finished(change: Change, attempt: Attempt) -> None:
    outcome = attempt.outcome or ""
    tally.add("attempts", attempt.capability, outcome)
    tally.add("agent_attempts", attempt.agent_id, outcome)
    if outcome == "succeeded":
        standings.count_success(attempt.agent_id, change.task.request.source)
    elif outcome != "refused":
        _log(logging.INFO, change, f"Attempt {attempt.number} on {attempt.agent_id} ended as {outcome}")
    soft_timeout_ms = index.policy(attempt.capability).soft_timeout_ms
    if soft_timeout_ms and (attempt.duration_ms or 0) > soft_timeout_ms:
        tally.add("soft_timeouts", attempt.capability)
        _log(logging.WARNING, change, f"{attempt.agent_id} took longer than the soft timeout of {soft_timeout_ms} ms")


def _came_to_rest(change: Change) -> None:
    request, state = change.task.request, change.state
    if state.status not in FINAL:
        tally.add("parked", state.capability, state.reason or "")
        _log(logging.WARNING, change, f"The task waits for an operator: {state.reason}")
        return
    tally.add("finished", state.capability, state.status)
    if state.status == "succeeded":
        due_at = max(request.created_at, request.run_at or request.created_at)
        tally.add_latency(state.capability, (state.since - due_at).total_seconds() * 1000)


def _log(level: int, change: Change, message: str) -> None:
    request = change.task.request
    about = {"task_id": request.task_id, "trace_id": request.trace_id, "capability": change.state.capability}
    log.log(level, "%s", message, extra=about)
