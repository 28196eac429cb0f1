"""Transitions of a task that no agent's answer causes. Each returns None if it no longer applies."""

from datetime import datetime

from msgspec.structs import replace

from dispatch.rules import moves
from dispatch.rules.moves import World
from dispatch.rules.problems import Problem
from dispatch.rules.task import FINAL, WAITING, Change, Task, next_revision


def cancel(task: Task, actor: str, world: World, now: datetime) -> Change:
    if task.state.status in FINAL:
        raise Problem("already_final", f"The task is already {task.state.status}.", task_status=task.state.status)
    state = next_revision(task)
    change = Change(task, state, "task.cancelled", actor=actor)
    if state.status == "running":
        attempt = task.attempts[-1]
        if attempt.offered:
            change.attempt = replace(attempt, outcome="refused", finished_at=now, expires_at=None)
        elif attempt.side_effect or world.policy(attempt.capability).side_effect:
            # The attempt stays open, and holds its slot, for as long as the agent works on it.
            state.effect_possible = True
    moves.finish(state, "cancelled", "cancelled", now)
    return change


def expire(task: Task, now: datetime) -> Change | None:
    state = task.state
    undelivered = state.status in WAITING or (state.status == "manual" and not state.effect_possible)
    if not undelivered or state.deadline is None or state.deadline > now:
        return None
    return stop(task, "deadline_exceeded", now)


def stop(task: Task, reason: str, now: datetime) -> Change:
    """The waiting task may not be delivered after all."""
    state = next_revision(task)
    moves.give_up(state, reason, now)
    return Change(task, state, "task.stopped", detail={"reason": reason})


def abandon(task: Task, world: World, now: datetime) -> Change | None:
    """Nobody could take the task in time."""
    if task.state.status not in WAITING:
        return None
    state = next_revision(task)
    moves.exhaust(task, state, "no_agent", world, now)
    return Change(task, state, "task.no_agent", detail={"capability": task.state.capability})


def resume(task: Task, now: datetime, *, as_trial: bool = False) -> Change | None:
    """Takes a task out of the operator queue unasked. An exhausted one gets this once; a trial does not count."""
    state = next_revision(task)
    if state.status != "manual" or state.claimed_by or state.effect_possible:
        return None
    if state.reason == "attempts_exhausted" and not state.auto_resumed:
        state.auto_resumed = not as_trial
    elif state.reason != "no_agent":
        return None
    moves.new_round(state)
    moves.wait(state, None, None, now)
    return Change(task, state, "task.resumed", detail={"from": task.state.reason})
