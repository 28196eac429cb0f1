"""Removes bulk jobs `REACH_TASK_RETENTION_DAYS` after they ended. Their audit entries stay."""

from datetime import timedelta

from django.conf import settings

from dispatch.models import BulkJob
from dispatch.store import clock

EVERY_SECONDS = 3600
BATCH = 500


def run() -> bool:
    old = BulkJob.objects.filter(finished_at__lt=clock.now() - timedelta(days=settings.REACH_TASK_RETENTION_DAYS))
    removed, _ = BulkJob.objects.filter(pk__in=old.values("pk")[:BATCH]).only("pk").delete()
    return removed == BATCH
