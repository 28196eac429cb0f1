import uuid
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.test import override_settings
from django.utils import timezone

from audit import sealing
from audit.models import Entry
from audit.recording import record
from dispatch.models import Attempt, Blob, BlobGrant, Capability, Family, Slot, Tally, Task, TaskState
from dispatch.rules.task import FINAL, STATUSES
from dispatch.worker.upkeep import (
    erase_contexts,
    expire_audit,
    expire_blobs,
    expire_sessions,
    expire_tallies,
    expire_tasks,
)

pytestmark = pytest.mark.usefixtures("fresh_db")


def ago(days):
    return timezone.now() - timedelta(days=days)


def stored(task_id, status="succeeded", created=40, finished=35, **fields):
    task = Task.objects.create(
        **{"target_capability": "work", "trace_id": "trace", "payload": "{}", "context": '{"a":1}', **fields},
        task_id=task_id,
        priority=5,
        depth=0,
        fingerprint=uuid.uuid4(),
        created_at=ago(created),
    )
    if not task.alias_of:
        finished_at = ago(finished) if status in FINAL else None
        TaskState.objects.create(
            task=task, status=status, since=ago(created), finished_at=finished_at, has_context=True
        )
        Attempt.objects.create(
            task=task,
            number=1,
            attempt_id=uuid.uuid4(),
            side_effect=True,
            idempotent=False,
            started_at=ago(created),
            start_before=ago(created),
        )
    return task


def finish(job):
    runs = 1
    while job.run():
        runs += 1
    return runs


def remaining():
    return set(Task.objects.values_list("task_id", flat=True))


def test_only_tasks_that_finished_long_ago_go(monkeypatch):
    monkeypatch.setattr(expire_tasks, "BATCH", 2)
    stored("finished lately", finished=1)
    stored("agent still at work", "cancelled")
    Slot.objects.create(seq=Task.objects.last().seq, number=1, worker_id=0, offered=False)
    for status in STATUSES:
        stored(status, status)
    stored("alias of gone", alias_of="succeeded")
    stored("alias of kept", alias_of="manual")
    stored("new", created=2, finished=1)
    assert finish(expire_tasks) == 2
    kept = {"finished lately", "agent still at work", "pending", "running", "retry", "manual", "new"}
    assert remaining() == kept | {"alias of kept"}
    assert TaskState.objects.count() == Attempt.objects.count() == len(kept)


def test_a_long_dedupe_window_outlasts_the_retention():
    Capability.objects.create(name="work", overrides={"dedupe_window_seconds": 45 * 86400})
    stored("window closed", created=50, dedupe_digest=uuid.uuid4())
    stored("window open", dedupe_digest=uuid.uuid4())
    stored("no key")
    finish(expire_tasks)
    assert remaining() == {"window open"}


def test_a_family_is_counted_until_its_last_member_goes():
    stored("root")
    child = stored("child", "manual", root_task_id="root")
    Family.objects.create(root_task_id="root", descendants=1)
    finish(expire_tasks)
    assert (remaining(), Family.objects.count()) == ({"child"}, 1)
    TaskState.objects.filter(task=child).update(status="failed", finished_at=ago(31))
    finish(expire_tasks)
    assert (remaining(), Family.objects.count()) == (set(), 0)


def test_a_blob_lives_as_long_as_a_task_refers_to_it():
    for blob_id, age in {"needed": 40, "done with": 40, "never used": 40, "new": 1}.items():
        Blob.objects.create(blob_id=blob_id, content=b"x", created_at=ago(age))
    BlobGrant.objects.create(blob_id="needed", seq=stored("waiting", "manual").seq)
    BlobGrant.objects.create(blob_id="done with", seq=stored("done").seq)
    finish(expire_tasks)
    finish(expire_blobs)
    assert set(Blob.objects.values_list("pk", flat=True)) == {"needed", "new"}


def test_only_a_success_loses_its_context():
    for status in STATUSES:
        stored(status, status)
    stored("just now", finished=0)
    finish(erase_contexts)
    assert [task.task_id for task in Task.objects.filter(context=None)] == ["succeeded"]
    assert not TaskState.objects.get(task__task_id="succeeded").has_context


def test_audit_retention_follows_its_setting():
    for age in (400, 100, 1):
        record("key.issued", str(age), at=ago(age))
        sealing.seal()
    finish(expire_audit)
    assert Entry.objects.count() == 2
    with override_settings(REACH_AUDIT_RETENTION_DAYS=90):
        finish(expire_audit)
    assert Entry.objects.get().principal == "1"


def test_old_counters_go_and_totals_stay():
    for span in (0, *expire_tallies.KEPT):
        Tally.objects.create(span=span, metric="submitted", at=ago(999), value=1)
    Tally.objects.create(span=10, metric="submitted", at=ago(0), value=2)
    finish(expire_tallies)
    assert set(Tally.objects.values_list("span", "value")) == {(0, 1), (10, 2)}


def test_expired_sessions_go():
    for key, age in {"expired": 1, "live": -1}.items():
        Session.objects.create(session_key=key, expire_date=ago(age))
    finish(expire_sessions)
    assert Session.objects.get().pk == "live"
