from datetime import datetime, timedelta

from django.db import models

from dispatch.models.fields import NameField, SecretField
from dispatch.rules.policy import Settings


class Channel(models.Model):
    name = NameField(primary_key=True)
    url = SecretField()  # an Apprise URL, which holds the credentials
    service = models.TextField()  # what the URL is for, since it is never shown
    alerts = models.BooleanField(default=False)
    failures = models.IntegerField(default=0)  # in a row
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(null=True)

    def is_healthy(self, settings: Settings) -> bool:
        return self.failures < settings.breaker_failures

    def is_skipped(self, settings: Settings, now: datetime) -> bool:
        """After a pause, an unhealthy channel gets another chance."""
        pause = timedelta(seconds=settings.scan_interval_seconds)
        return not self.is_healthy(settings) and self.failed_at is not None and now < self.failed_at + pause
