"""These run with no worker at first, so that they decide when a job moves."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dispatch.models import BulkChunk, BulkJob
from dispatch.services import bulk_work
from dispatch.store import jobs
from dispatch.worker.upkeep import expire_bulk
from tests.support import wait_for
from tests.support.fixtures import stack_factory
from tests.support.parking import awaiting_approval


@pytest.fixture(scope="module")
def idle(servers, tmp_path_factory):
    with stack_factory(servers, tmp_path_factory) as new_stack:
        yield new_stack(workers=0)


@pytest.fixture
def owner(idle, name):
    return idle.key(name, admin=True)


def start(owner, action):
    return owner.ok("POST", "/bulk", {"action": action, "filter": {"capability": owner.name}})["id"]


def test_a_stopped_job_does_no_more_and_expires(owner):
    awaiting_approval(owner, owner, 2)
    stopped = start(owner, "deny")
    assert owner.ok("POST", f"/bulk/{stopped}/stop")["status"] == "stopped"
    assert owner.post(f"/bulk/{stopped}/stop").status_code == 409
    bulk_work.run(stopped)
    assert len(owner.ok("GET", "/tasks", capability=owner.name, status="manual")["items"]) == 2

    running, long_ago = start(owner, "deny"), timezone.now() - timedelta(days=31)
    BulkJob.objects.filter(pk=running).update(created_at=long_ago)
    BulkJob.objects.filter(pk=stopped).update(finished_at=long_ago)
    expire_bulk.run()
    assert [owner.get(f"/bulk/{job}").status_code for job in (stopped, running)] == [404, 200]


def test_a_chunk_that_is_run_again_acts_on_nothing_twice(owner, monkeypatch):
    awaiting_approval(owner, owner, 5)
    job = start(owner, "claim")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(bulk_work, "_count", lambda *_: 1 / 0)
        bulk_work.run(job)
    bulk_work.run(job)

    assert owner.ok("GET", f"/bulk/{job}")["skips"]["edit_conflict"]["count"] == 5
    assert len(owner.ok("GET", "/audit", capability=owner.name, action="operator.claim")["items"]) == 5


def test_a_job_that_redis_lost_is_picked_up_and_leaves_later_tasks(idle, owner):
    awaiting_approval(owner, owner, 600)
    job = start(owner, "deny")
    (later,) = awaiting_approval(owner, owner, 1)
    assert jobs.queue("bulk").count
    jobs.connection().flushall()
    idle.add_worker()

    wait_for(lambda: owner.ok("GET", f"/bulk/{job}")["status"] == "finished", 60)
    assert owner.ok("GET", f"/bulk/{job}")["done"] == 600
    assert owner.task(later)["status"] == "manual"
    assert not BulkChunk.objects.filter(job=job).exists()
