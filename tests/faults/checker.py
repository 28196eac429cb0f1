"""Holds a run's history to each promise. A check yields one sentence for each breach."""

import json
from collections import Counter, defaultdict

from tests.faults.scenario import AGENTS, CAPABILITIES

FINAL = {"succeeded", "failed", "cancelled"}
_WAITING = {"pending", "retry"}
_OPEN = _WAITING | {"running", "manual"}
# For each action in the log: the statuses that it may follow, and those that it may lead to (None: the same one).
_STEPS = {
    "task.accepted": ({None}, {"pending", "manual"}),
    "attempt.started": (_WAITING, {"running"}),
    "attempt.accepted": ({"running"} | FINAL, {None}),
    "attempt.finished": ({"running"} | FINAL, _WAITING | {"manual", "succeeded", "failed", None}),
    "attempt.late_answer": (_OPEN | FINAL, {"succeeded", None}),
    "task.cancelled": (_OPEN, {"cancelled"}),
    "task.stopped": (_WAITING | {"manual"}, {"failed", "manual"}),
    "task.no_agent": (_WAITING, {"manual"}),
    "task.resumed": ({"manual"}, _WAITING),
    "operator.retry": ({"manual"}, _WAITING),
    "operator.approve": ({"manual"}, _WAITING),
    "operator.complete": ({"manual"}, {"succeeded"}),
    "operator.fail": ({"manual"}, {"failed"}),
    "operator.deny": ({"manual"}, {"failed"}),
}


def nothing_is_lost(record, stored):
    for task_id, work in record.acknowledged.items():
        if (task := stored.tasks.get(stored.names.get(task_id))) is None:
            yield f"{task_id} was acknowledged and is gone"
        elif _work(task) != work:
            yield f"{task_id} leads to other work: {task}"
    for task_id, task in stored.tasks.items():
        if task.status not in FINAL and not (task.status == "manual" and task.reason):
            yield f"{task_id} is stuck: {task}"


def no_effect_runs_twice(record, stored):
    for work, task_ids in record.effects.items():
        if len(task_ids) > 1:
            yield f"Work {work} was carried out {len(task_ids)} times, as {task_ids}"


def outcomes_are_true(record, stored):
    """A success was carried out, and a task that denies any effect had none."""
    for task_id, task in stored.tasks.items():
        if CAPABILITIES[task.capability]["side_effect"]:
            executed = task_id in record.effects.get(_work(task), ())
            if task.status == "succeeded" and not executed and task.reason != "completed_by_operator":
                yield f"{task_id} succeeded, and no agent carried it out"
            if task.status != "succeeded" and executed and not task.effect_possible:
                yield f"{task_id} was carried out, and denies it: {task}"
        if isinstance(result := _result(task), dict) and result != {"work": _work(task)}:
            yield f"{task_id} has another task's result: {task}"


def deliveries_are_recorded(record, stored):
    known = {str(attempt.attempt_id): attempt for attempts in stored.attempts.values() for attempt in attempts}
    for attempt_id, count in Counter(visit.attempt_id for visit in record.visits).items():
        if count > 1 or attempt_id not in known:
            yield f"Attempt {attempt_id} arrived {count} times, and is stored as {known.get(attempt_id)}"


def final_states_never_change(record, stored):
    final_since = {}
    for seen in sorted(record.sightings, key=lambda seen: seen.answered_at):
        task = stored.tasks.get(seen.task_id)
        if seen.status in FINAL:
            final_since.setdefault(seen.task_id, seen.answered_at)
            if task is None or (seen.status, seen.result) != (task.status, _result(task)):
                yield f"{seen} has become {task}"
        elif seen.asked_at > final_since.get(seen.task_id, seen.asked_at):
            yield f"{seen} had been final before"


def limits_hold(record, stored):
    """By our own books, and by the agents'. An attempt that we gave up on counts no longer."""
    attempts = {str(attempt.attempt_id): attempt for attempts in stored.attempts.values() for attempt in attempts}
    booked, seen = defaultdict(list), defaultdict(list)
    for attempt in attempts.values():
        for name in (attempt.agent_id, attempt.capability):
            booked[name].append((attempt.started_at.timestamp(), _end(attempt)))
    for visit in record.visits:
        if attempt := attempts.get(visit.attempt_id):
            for name in (visit.agent_id, attempt.capability):
                seen[name].append((visit.arrived_at, min(visit.left_at, _end(attempt))))
    limits = {name: policy["max_concurrency"] for name, policy in CAPABILITIES.items() if "max_concurrency" in policy}
    for name, limit in (limits | {name: profile.max_concurrency for name, profile in AGENTS.items()}).items():
        if (most := max(peak(booked[name]), peak(seen[name]))) > limit:
            yield f"{name} had {most} attempts at once, and allows {limit}"
    for name, policy in CAPABILITIES.items():
        if "rate_limit" in policy and _overdraws([start for start, _ in booked[name]], **policy["rate_limit"]):
            yield f"{name} was called faster than {policy['rate_limit']}"
    for task_id, task in stored.tasks.items():
        if task.deadline and any(attempt.started_at > task.deadline for attempt in stored.attempts[task_id]):
            yield f"{task_id} was sent after its deadline"
        if _longest_round(stored.entries[task_id]) > CAPABILITIES[task.capability]["max_attempts"]:
            yield f"{task_id} had too many attempts"


def audit_log_replays(record, stored):
    for task_id, task in stored.tasks.items():
        status, attempts = None, []
        for entry in stored.entries[task_id]:
            before, after = _STEPS.get(entry.action, ((), ()))
            moved_to = None if entry.status == status and None in after else entry.status
            if status not in before or moved_to not in after or (status in FINAL and moved_to):
                yield f"{task_id}: {entry.action} led from {status} to {entry.status}"
            status = entry.status
            if entry.action == "attempt.started":
                attempts.append((entry.agent_id, None))
            elif entry.action in ("attempt.finished", "task.cancelled") and entry.outcome:
                attempts[-1:] = [(entry.agent_id, entry.outcome)]
        actual = [(attempt.agent_id, attempt.outcome) for attempt in stored.attempts[task_id]]
        if (status, attempts) != (task.status, actual):
            yield f"{task_id} replays to {status} with {attempts}, and is {task.status} with {actual}"


def service_resumes(record, stored):
    if record.resumed_after is None:
        yield "New tasks did not succeed after the last fault"
    yield from record.surprises


CHECKS = (
    nothing_is_lost,
    no_effect_runs_twice,
    outcomes_are_true,
    deliveries_are_recorded,
    final_states_never_change,
    limits_hold,
    audit_log_replays,
    service_resumes,
)


def breaches(record, stored):
    """By the name of the check; empty if every promise was kept."""
    return {check.__name__: found for check in CHECKS if (found := list(check(record, stored)))}


def peak(spans):
    most = now = 0
    for _, step in sorted(edge for start, end in spans if start < end for edge in ((start, 1), (end, -1))):
        now += step
        most = max(most, now)
    return most


def _overdraws(starts, qps, burst):
    tokens, last = burst, 0
    for start in sorted(starts):
        tokens, last = min(burst, tokens + (start - last) * qps) - 1, start
        if tokens < -0.1:  # each process reads the database's clock with a small error
            return True
    return False


def _longest_round(entries):
    longest = spent = 0
    for entry in entries:
        if entry.action in ("operator.retry", "task.resumed"):
            spent = 0
        spent += entry.action == "attempt.finished" and entry.outcome != "refused"
        longest = max(longest, spent)
    return longest


def _end(attempt):
    return attempt.finished_at.timestamp() if attempt.finished_at else float("inf")


def _work(task):
    return json.loads(task.task__payload)["work"]


def _result(task):
    return json.loads(task.result or "null")
