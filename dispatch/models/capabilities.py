from django.db import models
from django.utils import timezone

from dispatch.models.fields import DocumentField, NameField
from dispatch.rules.policy import Policy, Settings, effective_policy, effective_settings


class Capability(models.Model):
    name = NameField(primary_key=True)
    declared = DocumentField(default=dict)  # `Policy` fields that agents defined
    overrides = DocumentField(default=dict)  # `Policy` fields that an admin set; they win
    revision = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    outage_since = models.DateTimeField(null=True)
    recovered_at = models.DateTimeField(null=True)

    def policy(self, settings: Settings) -> Policy:
        return effective_policy(self.declared, self.overrides, settings)


class Routing(models.Model):
    """The one row of live settings."""

    overrides = DocumentField(default=dict)  # `Settings` fields that an admin set
    revision = models.IntegerField(default=0)

    @classmethod
    def current(cls) -> "Routing":
        return cls.objects.get(pk=1)

    @property
    def settings(self) -> Settings:
        return effective_settings(self.overrides)


class WeightChange(models.Model):
    capability = NameField(null=True)  # null: the global weights
    before = DocumentField(null=True)  # null: the capability used the global weights
    after = DocumentField(null=True)
    author = models.TextField()
    at = models.DateTimeField(default=timezone.now)
