"""Answers that come after the delivery."""

from msgspec import Struct

from dispatch.models import Principal
from dispatch.rules import attempts
from dispatch.rules.outcomes import Outcome
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Receipt
from dispatch.rules.task import FINAL, Attempt, Change, Task
from dispatch.services import blobs
from dispatch.store import clock, standings, tasks, transitions
from dispatch.store.index import index


class Acknowledgement(Struct):
    task_id: str
    status: str
    cancelled: bool


async def receive(principal: Principal, task_id: str, receipt: Receipt) -> Acknowledgement:
    found = await tasks.find(task_id)
    if found is None or not (principal.admin or found.task.involves(principal.name)):
        raise Problem("not_found", "No task with this id was given to your agents.")
    attempt = found.task.attempt(receipt.attempt_id)
    if attempt is None:
        raise Problem("stale_attempt", "`attempt_id` is no attempt of this task; send the one from the delivery.")
    if attempt.owner != principal.name and not (principal.admin and attempt.owner is None):
        raise Problem("not_allowed", "Only the agent that was given the attempt may send its receipt.")
    outcome = receipt.outcome()
    await blobs.share_result(attempt.owner, attempt.seq, outcome.result)
    before, task = await settle(found.task, receipt.attempt_id, outcome)
    _check_timely(before, receipt.attempt_id, outcome)
    return Acknowledgement(task.request.task_id, task.state.status, task.state.status == "cancelled")


async def settle(task: Task, attempt_id: str, outcome: Outcome) -> tuple[Task, Task]:
    """Records the outcome of an attempt that no worker holds. Returns the task as it was found, and as it is now."""
    before = task

    def decide(current: Task) -> Change | None:
        nonlocal before
        before, attempt = current, current.attempt(attempt_id)
        return attempts.settle(current, attempt, outcome, index, clock.now()) if attempt else None

    task = await transitions.transact(task, decide, len(outcome.result or ""))
    if (attempt := before.attempt(attempt_id)) and attempt.finished_at is None and outcome.kind != "accepted":
        await standings.note(attempt.agent_id, attempt.capability, outcome)
    return before, task


def _check_timely(before: Task, attempt_id: str, outcome: Outcome) -> None:
    attempt, status = before.attempt(attempt_id), before.state.status
    assert attempt is not None
    ended = attempt.finished_at is not None
    if status == "cancelled":
        if outcome.kind == "accepted":  # the reply is how the agent hears of the cancellation
            return
    elif ended and attempts.is_repeat(attempt, outcome, index.policy(attempt.capability)) and _counted(before, attempt):
        return
    if status in FINAL:
        raise Problem(
            "already_final", f"The task is already {status}; the receipt is kept as evidence.", task_status=status
        )
    awaited = attempt.outcome == "unknown" and status == "manual" and outcome.kind != "accepted"
    if ended and outcome.kind != "succeeded" and not awaited:
        raise Problem("stale_attempt", f"The attempt has already ended as {attempt.outcome}.")


def _counted(task: Task, attempt: Attempt) -> bool:
    """Whether the attempt's recorded answer moved the task, and did not merely arrive after its end."""
    return attempt.evidence is None or (task.state.status == "succeeded" and task.state.agent_id == attempt.agent_id)
