"""Narrow tables that claiming reads. They hold only unfinished work, so their cost ignores history."""

from django.db import models
from django.db.models import Q

from dispatch.models.fields import NameField


class Ready(models.Model):
    """A task whose status is `pending` or `retry`."""

    seq = models.BigIntegerField(primary_key=True)
    lane = models.BigIntegerField()  # a hash of `route`
    route = models.TextField()  # a `rules.lanes.Lane` as JSON
    size = models.IntegerField()
    since = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # null once due

    class Meta:
        indexes = (
            models.Index(fields=["lane", "seq"], name="ready_lanes", condition=Q(due_at__isnull=True)),
            models.Index(fields=["due_at"], name="ready_later", condition=Q(due_at__isnull=False)),
        )


class Slot(models.Model):
    """An attempt that has not ended. An agent's load is the count of these, so a slot cannot leak."""

    pk = models.CompositePrimaryKey("seq", "number")
    seq = models.BigIntegerField()
    number = models.IntegerField()
    agent_id = NameField()
    capability = NameField()
    worker_id = models.BigIntegerField()  # 0: offered or accepted, and so independent of any worker
    expires_at = models.DateTimeField(null=True)
    offered = models.BooleanField()  # waits for a pull agent to collect it
    reference = models.TextField(null=True)

    class Meta:
        indexes = (models.Index(fields=["worker_id", "agent_id"], name="slot_by_worker"),)


class Bucket(models.Model):
    """The tokens left under one rate limit."""

    name = NameField(primary_key=True)
    tokens = models.FloatField()
    at = models.DateTimeField()


class Family(models.Model):
    """How many descendants one root task has."""

    root_task_id = NameField(primary_key=True)
    descendants = models.IntegerField()
