"""Removes blobs that are older than `REACH_TASK_RETENTION_DAYS` and that no stored task refers to."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef

from dispatch.models import Blob, BlobGrant
from dispatch.store import clock

EVERY_SECONDS = 300
BATCH = 20  # each may hold 32 MiB


def run() -> bool:
    cutoff = clock.now() - timedelta(days=settings.REACH_TASK_RETENTION_DAYS)
    unused = Blob.objects.filter(~Exists(BlobGrant.objects.filter(blob_id=OuterRef("pk"))), created_at__lt=cutoff)
    removed, _ = Blob.objects.filter(pk__in=unused.values("pk")[:BATCH]).only("pk").delete()
    return removed == BATCH
