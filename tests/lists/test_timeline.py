import itertools
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.rules.timeline import Mark, phases


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def task_with(spans, finished_at=None, run_at=None):
    attempts = [
        SimpleNamespace(number=number, started_at=at(start), finished_at=at(end))
        for number, (start, end) in enumerate(spans, 1)
    ]
    state = SimpleNamespace(attempt_count=len(attempts), finished_at=finished_at)
    return SimpleNamespace(request=SimpleNamespace(created_at=at(0), run_at=run_at), state=state, attempts=attempts)


def test_waiting_running_backoff_and_the_queue_are_told_apart():
    marks = [
        Mark(at(0.1), "task.accepted", "pending"),
        Mark(at(3.1), "attempt.started", "running"),
        Mark(at(3.5), "attempt.accepted", "running"),
        Mark(at(4.1), "attempt.finished", "retry", "backoff", at(6)),
        Mark(at(7.1), "attempt.started", "running"),
        Mark(at(9.1), "attempt.finished", "manual", "outcome_unknown"),
        Mark(at(10), "operator.claim", "manual", "outcome_unknown"),
        Mark(at(12), "operator.retry", "retry", "held", at(40)),
    ]
    task = task_with([(3, 4), (7, 9)], run_at=at(2))
    lengths = [(phase.kind, phase.length.total_seconds()) for phase in phases(task, marks, at(20))]
    assert lengths == [
        *(("scheduled", 2), ("waiting", 1), ("running", 1), ("backoff", 2)),
        *(("waiting", 1), ("running", 2), ("manual", 3), ("held", 8)),
    ]
    assert [phase.attempt.number for phase in phases(task, marks[3:], at(20)) if phase.attempt] == [2]


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1, max_size=6), st.integers(-3, 3))
def test_phases_cover_the_tasks_life_whatever_the_logs_clock_says(rounds, skew):
    marks, spans, end = [Mark(at(skew), "task.accepted", "pending")], [], 0
    for wait, run, backoff in rounds:
        spans.append((start := end + wait, end := start + run))
        marks.append(Mark(at(start + skew), "attempt.started", "running"))
        marks.append(Mark(at(end + skew), "attempt.finished", "retry", "backoff", at(end + backoff)))
    marks.append(Mark(at(end + 1 + skew), "task.cancelled", "cancelled"))

    found = phases(task_with(spans, finished_at=at(end + 1)), marks, at(1000))

    assert (found[0].start, found[-1].end) == (at(0), at(end + 1))
    assert all(before.end == after.start for before, after in itertools.pairwise(found))
    assert [(phase.start, phase.end) for phase in found if phase.attempt] == [(at(a), at(b)) for a, b in spans]
