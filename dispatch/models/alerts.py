from django.db import models
from django.db.models import Q

from dispatch.models.channels import Channel
from dispatch.models.fields import DocumentField, NameField, names


class Alert(models.Model):
    """Everything that is wrong with one capability, or with the service itself."""

    capability = NameField()  # "" is the service
    rule = models.TextField()  # the gravest that it has shown
    findings = DocumentField()  # the rules broken when it was last seen, each with its figure
    opened_at = models.DateTimeField()
    quiet_since = models.DateTimeField(null=True)
    cleared_at = models.DateTimeField(null=True, db_index=True)
    told = names()  # the rules that channels believe to be broken
    told_at = models.DateTimeField(null=True)  # when they were last warned

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["capability"], condition=Q(cleared_at=None), name="one_open_alert"),
        )


class Notice(models.Model):
    """A message about alerts that a channel has yet to take."""

    channel = models.ForeignKey(Channel, models.CASCADE)
    title = models.TextField()
    body = models.TextField()
    due_at = models.DateTimeField()
    tries = models.IntegerField(default=0)
