from django.db import models
from django.utils import timezone

from dispatch.models.fields import DocumentField, NameField, names
from dispatch.rules.access import allows


class Principal(models.Model):
    """A holder of API keys."""

    name = NameField(primary_key=True)
    tenant = NameField(null=True)
    admin = models.BooleanField(default=False)
    call = names()
    serve = names()
    submit_limit = DocumentField(null=True)  # {"qps", "burst"}
    created_at = models.DateTimeField(default=timezone.now)

    def may_call(self, capability: str) -> bool:
        return self.admin or allows(tuple(self.call), capability)

    def may_serve(self, capability: str) -> bool:
        return self.admin or allows(tuple(self.serve), capability)


class ApiKey(models.Model):
    principal = models.ForeignKey(Principal, models.CASCADE, related_name="keys")
    digest = NameField(unique=True)
    prefix = models.TextField()  # enough to recognise the key in a list
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
