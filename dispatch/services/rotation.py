from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from audit.recording import record
from dispatch.models import ApiKey
from dispatch.rules.problems import Problem
from dispatch.services.access import issue_key


@transaction.atomic
def rotate_key(actor: str, name: str, key_id: int, grace_seconds: float, expires_at: datetime | None) -> str:
    """Makes a new key. The old one works on for the grace, so that its holders have time to switch."""
    old = ApiKey.objects.select_for_update().filter(principal=name, pk=key_id, revoked_at=None).first()
    if old is None:
        raise Problem("not_found", f"`{name}` has no key {key_id}, or it is revoked.")
    ends_at = timezone.now() + timedelta(seconds=grace_seconds)
    old.expires_at = min(old.expires_at or ends_at, ends_at)
    old.save(update_fields=["expires_at"])
    record("key.rotated", actor, detail={"for": name, "id": key_id, "expires_at": old.expires_at})
    return issue_key(actor, name, expires_at)
