from django.db import models
from django.db.models.functions import Now

from dispatch.models.fields import NameField


class Worker(models.Model):
    """A worker's lease. Once it lapses, the reaper settles the worker's attempts and deletes the row."""

    name = models.TextField()
    started_at = models.DateTimeField(db_default=Now())
    lease_until = models.DateTimeField()
    in_flight = models.IntegerField(db_default=0)


class Pulse(models.Model):
    """The one row that says when a web process was last able to take heartbeats and receipts."""

    at = models.DateTimeField(null=True)
    resumed_at = models.DateTimeField(null=True)  # the end of the last gap


class UpkeepRun(models.Model):
    name = NameField(primary_key=True)
    every_seconds = models.FloatField()
    due_at = models.DateTimeField()
    succeeded_at = models.DateTimeField(null=True)
    duration_ms = models.FloatField(null=True)
    error = models.TextField(null=True)  # of the last run, if it failed


class IndexChange(models.Model):
    """Filled by triggers on the tables that the in-process index mirrors, so that no writer can forget to announce."""

    xid = models.BigIntegerField(db_index=True)
    kind = models.TextField()
    key = models.TextField()
    at = models.DateTimeField(db_default=Now())


class Tally(models.Model):
    """A counter over a span of time. `dispatch.store.tally` lists the metrics."""

    pk = models.CompositePrimaryKey("span", "metric", "at", "subject", "detail")
    span = models.IntegerField()  # seconds; 0 is all time
    metric = NameField()
    at = models.DateTimeField()
    subject = NameField()  # a capability or an agent; "" is the whole system
    detail = NameField()
    value = models.FloatField()
