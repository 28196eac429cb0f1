"""Picks up bulk actions whose RQ job was lost with Redis or with a worker."""

from datetime import timedelta

from redis import RedisError

from dispatch.models import BulkJob
from dispatch.services import bulk, bulk_work
from dispatch.store import clock

EVERY_SECONDS = 3
ONLY_IF = "select from dispatch_bulkjob where status = 'running'"


def run() -> None:
    silent = BulkJob.objects.filter(status="running", prompted_at__lt=clock.now() - timedelta(seconds=2))
    for job_id in silent.values_list("pk", flat=True):
        try:
            bulk.prompt(job_id)
        except RedisError:
            bulk_work.take_turn(job_id)
