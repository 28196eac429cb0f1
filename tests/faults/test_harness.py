"""The short run, and proof that the checker can fail."""

import contextlib
import copy
import sys
from datetime import timedelta

import pytest
from django.conf import settings

from tests.faults import checker, fleet, harness, injections
from tests.faults.cluster import Cluster
from tests.support.fixtures import stack_factory

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def history(servers, tmp_path_factory):
    with stack_factory(servers, tmp_path_factory) as new_stack:
        stack = new_stack(webs=0, workers=0, own_postgres=True)
        with contextlib.closing(Cluster(stack, webs=2, workers=3)) as cluster:
            return harness.run(cluster, seed=1, tasks=1000, faults=len(injections.FAULTS), seconds=10)


def test_a_short_run_keeps_every_promise(history):
    record, _ = history
    assert checker.breaches(*history) == {}
    assert len(record.acknowledged) >= 1000
    # The others need their victim to commit or to subscribe meanwhile, which further faults can prevent.
    assert record.faults.keys() >= {name for name in injections.FAULTS if not name.endswith(("lost", "cut"))}


def test_the_checker_catches_broken_guards(new_cluster, monkeypatch):
    monkeypatch.setitem(fleet.CONDUCT, "misbehave", 150)
    cluster = new_cluster(workers=0)
    worker = cluster.add_worker()
    worker.command = [sys.executable, "-m", "tests.faults.broken_worker", "worker"]
    worker.cwd = settings.BASE_DIR
    worker.start()
    found = checker.breaches(*harness.run(cluster, seed=1, tasks=500, faults=0, seconds=1))
    assert found.keys() >= {"no_effect_runs_twice", "limits_hold"}


def lose_a_task(record, stored, task_id):
    del stored.tasks[task_id]


def leave_one_running(record, stored, task_id):
    stored.tasks[task_id] = stored.tasks[task_id]._replace(status="running")


def swap_a_result(record, stored, task_id):
    stored.tasks[task_id] = stored.tasks[task_id]._replace(result='{"work": "other"}')


def forget_an_attempt(record, stored, task_id):
    stored.attempts[task_id] = []


def forget_an_entry(record, stored, task_id):
    stored.entries[task_id] = [entry for entry in stored.entries[task_id] if entry.action != "attempt.started"]


def send_too_late(record, stored, task_id):
    deadline = stored.attempts[task_id][0].started_at - timedelta(seconds=1)
    stored.tasks[task_id] = stored.tasks[task_id]._replace(deadline=deadline)


def burst_past_the_rate(record, stored, task_id):
    metered = stored.attempts[task_id][0]._replace(capability="read.metered")
    stored.attempts[task_id] = [metered._replace(attempt_id=number) for number in range(4)]


def never_resume(record, stored, task_id):
    record.resumed_after = None


@pytest.mark.parametrize(
    ("falsify", "check"),
    [
        (lose_a_task, checker.nothing_is_lost),
        (leave_one_running, checker.nothing_is_lost),
        (leave_one_running, checker.final_states_never_change),
        (swap_a_result, checker.final_states_never_change),
        (swap_a_result, checker.outcomes_are_true),
        (forget_an_attempt, checker.deliveries_are_recorded),
        (forget_an_entry, checker.audit_log_replays),
        (send_too_late, checker.limits_hold),
        (burst_past_the_rate, checker.limits_hold),
        (never_resume, checker.service_resumes),
    ],
)
def test_the_checker_catches_a_falsified_history(history, falsify, check):
    record, stored = map(copy.copy, history)
    stored.tasks, stored.attempts, stored.entries = stored.tasks.copy(), stored.attempts.copy(), stored.entries.copy()
    succeeded = (seen.task_id for seen in record.sightings if seen.status == "succeeded")
    falsify(record, stored, next(task_id for task_id in succeeded if task_id in record.acknowledged))
    assert list(check(record, stored))
