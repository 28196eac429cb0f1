"""How a task spent its time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from dispatch.rules.task import FINAL, Attempt, Task


class Mark(NamedTuple):
    """The state that a change left the task in, from the audit log."""

    at: datetime
    action: str
    status: str
    reason: str | None = None
    until: datetime | None = None


class Phase(NamedTuple):
    kind: str  # waiting, running, manual, or why it was not yet due: scheduled, backoff, held
    start: datetime
    end: datetime
    reason: str | None = None
    attempt: Attempt | None = None

    @property
    def length(self) -> timedelta:
        return self.end - self.start


def phases(task: Task, marks: Sequence[Mark], now: datetime) -> list[Phase]:
    """`marks` are the task's latest, in order. The phases follow each other without a gap."""
    end = task.state.finished_at or now
    turns = _turns(task, marks)
    found: list[Phase] = []
    for turn, following in zip(turns, [*turns[1:], None], strict=False):
        start = found[-1].end if found else turn.start
        stop = max(start, min(following.start if following else end, end))
        if turn.kind in ("running", "manual"):
            found.append(turn._replace(start=start, end=stop))
            continue
        due = min(max(turn.end, start), stop)
        parts = Phase(turn.kind, start, due), Phase("waiting", due, stop)
        found += [part for part in parts if part.length]
    return found


def _turns(task: Task, marks: Sequence[Mark]) -> list[Phase]:
    """Where each phase starts; the `end` of a wait is when the task was due. The task's own times beat the log's."""
    turns: list[Phase] = []
    attempts = {attempt.number: attempt for attempt in task.attempts}
    number = task.state.attempt_count - sum(mark.action == "attempt.started" for mark in marks)
    for mark in marks:
        at, until = mark.at, mark.until
        number += mark.action == "attempt.started"
        attempt = attempts.get(number)
        if mark.status in FINAL:
            break
        if mark.action == "task.accepted":
            at, until = task.request.created_at, task.request.run_at
        elif attempt and mark.action == "attempt.finished":
            at = attempt.finished_at or at
        if mark.status == "running":
            if attempt and mark.action == "attempt.started":
                turns.append(Phase("running", attempt.started_at, at, attempt=attempt))
        elif mark.status == "manual":
            # A claim or a late answer changes nothing here. The first mark names no reason, and has only one.
            reason = mark.reason or "needs_approval"
            if not turns or (turns[-1].kind, turns[-1].reason) != ("manual", reason):
                turns.append(Phase("manual", at, at, reason))
        elif mark.action != "attempt.late_answer":
            turns.append(Phase(mark.reason or "scheduled", at, until or at))
    return turns
