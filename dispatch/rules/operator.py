"""What a person may do with a task in the operator queue."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from dispatch.rules import documents, moves
from dispatch.rules.moves import World
from dispatch.rules.problems import Problem
from dispatch.rules.task import FINAL, Change, State, Task, next_revision
from dispatch.rules.values import LEFT_OUT, MAX_BODY_BYTES, CapabilityName, JsonObject, Name, Strict, Text

Action = Literal["retry", "complete", "fail", "approve", "deny", "claim", "release", "replay"]
_ONLY_WITH = {"payload": "retry", "agent_id": "retry", "target_capability": "retry", "result": "complete"}


class Resolution(Strict, kw_only=True):
    action: Action
    note: Text = ""
    payload: JsonObject = LEFT_OUT
    agent_id: Name | None = None
    target_capability: CapabilityName | None = None
    result: msgspec.Raw = LEFT_OUT
    confirm_not_executed: bool = False
    revision: int | None = None  # of the task as the operator saw it; a newer one refuses the action

    def check(self) -> None:
        for field, action in _ONLY_WITH.items():
            if getattr(self, field) and self.action != action:
                raise Problem("invalid_request", f"`{field}` goes only with the action `{action}`.")


def checked_result(sent: msgspec.Raw) -> msgspec.Raw:
    """A person's result, in the form in which an agent's would be stored."""
    if len(sent) > MAX_BODY_BYTES:
        raise Problem("too_large", f"`result` may be up to {MAX_BODY_BYTES} bytes.")
    return sent and msgspec.Raw(documents.result_json(bytes(sent).decode(errors="replace")))


def resolve(task: Task, resolution: Resolution, actor: str, world: World, now: datetime) -> Change:
    """Every action but `replay`, which makes a new task. The caller has checked any new payload or route."""
    state, action = next_revision(task), resolution.action
    _check_turn(task.state, resolution, actor)
    detail: dict[str, Any] = {"note": resolution.note, "from": state.reason}
    change = Change(task, state, f"operator.{action}", actor=actor, detail=detail)
    if action in ("claim", "release"):
        state.claimed_by = actor if action == "claim" else None
    elif action == "complete":
        moves.finish(state, "succeeded", "completed_by_operator", now)
        state.result, state.error = bytes(resolution.result).decode() or "null", None
        state.agent_id = world.operator_id
    elif action in ("fail", "deny"):
        moves.finish(state, "failed", "denied" if action == "deny" else "failed_by_operator", now)
        state.error = resolution.note or state.error
    elif action == "approve":
        moves.wait(state, "scheduled", state.due_at, now)
    else:
        _retry(task, state, resolution, world, now)
        change.payload = bytes(resolution.payload).decode() or None
        detail |= {"confirm_not_executed": resolution.confirm_not_executed, "agent_id": resolution.agent_id}
    return change


def hold_until(task: Task, resolution: Resolution) -> datetime | None:
    """When a repeat is safe from a first delivery that is still on its way. Needs the operator's word."""
    if not task.state.effect_possible:
        return None
    if not resolution.confirm_not_executed:
        raise Problem(
            "confirmation_required",
            f"Agent `{task.state.pinned_agent or task.state.agent_id}` may already have carried this out. "
            'Check with it, then send `"confirm_not_executed": true`.',
        )
    return max(attempt.start_before for attempt in task.attempts)


def _check_turn(state: State, resolution: Resolution, actor: str) -> None:
    action = resolution.action
    if state.status in FINAL:
        raise Problem("already_final", f"The task is already {state.status}.", task_status=state.status)
    if state.status != "manual":
        raise Problem("wrong_state", f"The task is {state.status}, and not in the operator queue.")
    if state.claimed_by not in (None, actor) and action != "release":
        raise Problem("claimed", f"{state.claimed_by} has claimed the task; ask them, or `release` it.")
    if resolution.revision not in (None, state.revision):
        raise Problem("edit_conflict", "The task has changed since you looked at it; look again.")
    if state.reason == "needs_approval" and action == "retry":
        raise Problem("wrong_state", "The task needs approval: `approve` or `deny` it.")
    if state.reason != "needs_approval" and action in ("approve", "deny"):
        raise Problem("wrong_state", f"The task waits as `{state.reason}`, and not for approval.")


def _retry(task: Task, state: State, resolution: Resolution, world: World, now: datetime) -> None:
    until = hold_until(task, resolution)
    if state.deadline is not None and state.deadline <= now:
        raise Problem("wrong_state", "The task's deadline has passed: `fail` it, then `replay` it.")
    state.effect_possible, state.pinned_endpoint, state.claimed_by = False, None, None
    moves.new_round(state)
    if resolution.target_capability not in (None, state.capability):
        state.fallback_path, state.left_for = [], None
        moves.switch(state, resolution.target_capability or "", world, until, now)
    else:
        moves.wait(state, "held", until, now)
    state.pinned_agent = resolution.agent_id
