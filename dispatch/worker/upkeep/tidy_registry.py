"""Removes what the registry no longer needs."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from dispatch.models import IndexChange, Instance
from dispatch.store.mirror import CHANGES_KEPT_SECONDS

EVERY_SECONDS = 30


def run() -> None:
    IndexChange.objects.filter(at__lt=Now() - timedelta(seconds=CHANGES_KEPT_SECONDS)).delete()
    # Replicas that crashed and came back under another id. An agent's last one stays, to show when it was heard.
    replaced = Instance.objects.filter(agent=OuterRef("agent"), last_beat_at__gt=OuterRef("last_beat_at"))
    Instance.objects.filter(Exists(replaced), last_beat_at__lt=Now() - timedelta(days=4)).delete()
