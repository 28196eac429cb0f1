"""Removes audit entries after `REACH_AUDIT_RETENTION_DAYS`."""

from datetime import timedelta

from django.conf import settings

from audit import expiry
from dispatch.store import clock

EVERY_SECONDS = 300


def run() -> bool:
    return expiry.expire(clock.now() - timedelta(days=settings.REACH_AUDIT_RETENTION_DAYS)) > 0
