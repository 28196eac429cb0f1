"""Removes console sessions that have expired."""

from django.contrib.sessions.models import Session

from dispatch.store import clock

EVERY_SECONDS = 3600
BATCH = 1000


def run() -> bool:
    expired = Session.objects.filter(expire_date__lt=clock.now())
    removed, _ = expired.filter(pk__in=expired.values("pk")[:BATCH]).delete()
    return removed == BATCH
